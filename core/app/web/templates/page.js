// The browser's half of a page. Gradio gives it `element`, `server` and `upload`.
// It keeps the state, sends it with each action, and makes the document match the HTML that comes back.
const root = element.querySelector('#page')
const state = JSON.parse(sessionStorage.getItem('mo-state') ?? '{}')
const waiting = []  // requests, in the order in which the visitor made them
const afterDrawing = []  // what an app's own script does whenever the page or the state has changed
const RETRY = 2000, UPLOADS_AT_ONCE = 4
let isSending = false, isBusy = false, newsTimer

function act(action, argument = '', uploads = []) {
  // A slider sends many changes, and each request carries the latest state anyway.
  if (action || !waiting.some(one => !one.action)) waiting.push({action, argument, uploads})
  send()
}

async function send() {
  if (isSending) return
  isSending = true
  root.setAttribute('aria-busy', true)
  while (waiting.length) {
    const request = waiting.shift(), reply = await ask(request)
    if (reply) show(reply)
    else {
      tell('The page cannot reach its server. Start that again, and this goes on; with a login, reload.')
      waiting.splice(0, Infinity, {})
      await new Promise(done => setTimeout(done, RETRY))
    }
  }
  isSending = false
  root.removeAttribute('aria-busy')
  clearTimeout(newsTimer)
  if (isBusy) newsTimer = setTimeout(() => act('wait'), 150)
}

const ask = request => server.respond({...request, key: window.visitorKey, state}).catch(() => null)

function show(reply) {
  Object.assign(state, reply.changes)
  isBusy = reply.busy
  const fresh = document.createElement('template')
  fresh.innerHTML = reply.html
  match(root, fresh.content)
  changed(reply.changes)
  if (reply.scrollTo) bringIntoView(document.getElementById(reply.scrollTo))
  if (reply.download) Object.assign(document.createElement('a'), {href: reply.download, download: ''}).click()
}

function bringIntoView(wanted) {
  // An element that is laid out through its children has no box of its own to scroll to.
  const scroll = () => wanted.getClientRects().length ? wanted.scrollIntoView({block: 'nearest'}) : wanted.firstElementChild?.scrollIntoView()
  if (!wanted) return
  scroll()
  for (const picture of wanted.querySelectorAll('img')) if (!picture.complete) picture.addEventListener('load', scroll, {once: true})
}

// Changes only what differs, so that focus, a drag, a drawing and open sections all survive.
function match(old, fresh) {
  let place = old.firstChild
  for (const wanted of [...fresh.childNodes]) {
    const same = wanted.id ? [...old.children].find(one => one.id === wanted.id) : place?.id ? null : place
    if (same?.nodeName !== wanted.nodeName) {
      old.insertBefore(wanted, place)
      continue
    }
    while (place && place !== same) place = removed(place)
    place = same.nextSibling
    if (same.nodeType !== Node.ELEMENT_NODE) {
      if (same.data !== wanted.data) same.data = wanted.data
      continue
    }
    for (const {name} of [...same.attributes]) if (name !== 'open' && !wanted.hasAttribute(name)) same.removeAttribute(name)
    for (const {name, value} of wanted.attributes) if (same.getAttribute(name) !== value) same.setAttribute(name, value)
    match(same, wanted)
  }
  while (place) place = removed(place)
}

function removed(node) {
  const next = node.nextSibling
  node.remove()
  return next
}

// The controls show the state, except one that is being typed in and that the server has left alone.
function changed(fromServer = {}) {
  sessionStorage.setItem('mo-state', JSON.stringify(state))
  for (const control of root.querySelectorAll('[name]')) {
    const value = state[control.name]
    if (control.type === 'checkbox') control.checked = value
    else if (control.value !== value && (control !== document.activeElement || control.name in fromServer)) control.value = value
  }
  afterDrawing.forEach(draw => draw())
}

// For what only the browser knows. The next reply replaces it.
function tell(text, isProblem = true) {
  const note = Object.assign(document.createElement('p'), {textContent: text, className: isProblem ? 'problem' : ''})
  root.querySelector('#status')?.replaceChildren(note)
}

function uploadFrom(control) {
  const files = [...control.files], {act: action, arg, most} = control.dataset
  const tooLarge = files.find(file => file.size > most)
  control.value = ''
  if (tooLarge) tell(`${tooLarge.name} is over ${most / 1e6} MB, the most that the page takes.`)
  else uploadFiles(files, action, arg)
}

async function uploadFiles(files, action, argument) {
  const paths = []
  try {
    for (let k = 0; k < files.length; k += UPLOADS_AT_ONCE) {
      tell(`Uploading ${files[k].name}: ${k + 1} of ${files.length}`, false)
      const done = await Promise.all(files.slice(k, k + UPLOADS_AT_ONCE).map(file => upload(file)))
      paths.push(...done.map(one => one.path))
    }
  } catch {
    return tell(`${files[paths.length].name} could not be uploaded. Check that it is a file, and try again.`)
  }
  if (paths.length) act(action, argument, paths)
}

root.addEventListener('click', event => {
  const button = event.target.closest('button[data-act]')
  // The second half of a double click may land on whatever the first has brought there.
  if (button && event.detail < 2) act(button.dataset.act, button.dataset.arg)
})
root.addEventListener('input', ({target}) => {
  if (!target.name) return
  state[target.name] = target.type === 'checkbox' ? target.checked : target.value
  changed()
  act(target.dataset.act)
})
root.addEventListener('change', ({target}) => target.type === 'file' && uploadFrom(target))

if (window.visitorKey) act()
else addEventListener('visitor', () => act(), {once: true})
