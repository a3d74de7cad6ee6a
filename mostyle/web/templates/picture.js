// What answers at once, without the server: the strength and colour sliders, and the brush.
afterDrawing.push(() => {
  const picture = root.querySelector('#picture')
  if (!picture) return
  const nearest = Math.round(state.position)
  const position = Math.abs(state.position - nearest) > picture.dataset.snap ? Number(state.position) : nearest
  for (const layer of picture.querySelectorAll('.layer')) {
    layer.style.opacity = picture.dataset.line === 'true' ? Math.max(1 - Math.abs(layer.dataset.number - position), 0) : 1
  }
  const tint = picture.querySelector('#tint')
  if (tint) tint.style.opacity = 1 - state.colours
})

const brush = () => root.querySelector('#picture canvas')
let lastPoint = null

function stroke(event) {
  const canvas = brush(), box = canvas.getBoundingClientRect(), pen = canvas.getContext('2d')
  const point = [(event.clientX - box.left) / box.width * canvas.width, (event.clientY - box.top) / box.height * canvas.height]
  const lineWidth = root.querySelector('#brush-size input').value * Math.max(canvas.width, canvas.height)
  Object.assign(pen, {strokeStyle: 'white', lineCap: 'round', lineWidth})
  pen.beginPath()
  pen.moveTo(...(lastPoint ?? point))
  pen.lineTo(point[0] + 0.01, point[1])
  pen.stroke()
  lastPoint = point
}

root.addEventListener('pointerdown', event => {
  if (event.target !== brush()) return
  brush().setPointerCapture(event.pointerId)
  lastPoint = null
  stroke(event)
})
root.addEventListener('pointermove', event => brush()?.hasPointerCapture(event.pointerId) && stroke(event))
root.addEventListener('click', async ({target, detail}) => {
  const canvas = brush(), pen = canvas?.getContext('2d')
  if (target.id === 'clear-brush') pen.reset()
  if (target.id !== 'apply-brush' || detail > 1) return
  if (!pen.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)) return act('region')
  const drawing = await new Promise(done => canvas.toBlob(done))
  await uploadFiles([new File([drawing], 'brush.png')], 'region')
})
