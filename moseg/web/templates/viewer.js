// The wheel over the picture goes through the slices.
const WHEEL_STEP = 40  // pixels of a touchpad's scrolling for each slice
let wheeled = 0
root.addEventListener('wheel', event => {
  const slider = root.querySelector('[name=slice]')
  if (!slider || !event.target.closest('#view') || event.ctrlKey) return
  event.preventDefault()
  wheeled += event.deltaMode ? WHEEL_STEP * Math.sign(event.deltaY) : event.deltaY
  if (Math.abs(wheeled) < WHEEL_STEP) return
  slider.stepDown(Math.sign(wheeled))
  wheeled = 0
  slider.dispatchEvent(new Event('input', {bubbles: true}))
}, {passive: false})
