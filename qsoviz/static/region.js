// A region of the page whose HTML comes from Python.
//
// An element with `data-action` sends that action, with the subject that is on screen and every
// field of the region. One with `data-key` is also pressed by that key, and again and again while
// the key is held if it has `data-repeats`. A field with `data-live` reports as it changes.
// A field takes its value from Python when its `data-about` changes, and also when its `data-shows`
// does, unless someone is typing in it.
//
// Actions are numbered, and `data-heard` is the last that the server has answered. Text that is
// begun before an action's answer is meant for whatever that action brings up, and moves on with it.

const root = document.documentElement
const typedIn = new WeakSet() // the fields with text that has not been sent
const begun = new WeakMap() // for a field in use: what it held before, and the last action by then
const isField = (node) => node.matches?.("input, textarea, select") ?? false

// What was typed into a text: the part between the start and the end that have stayed the same.
function inserted(before, now) {
  let [start, end] = [0, 0]
  while (start < before.length && before[start] === now[start]) start++
  while (start + end < Math.min(before.length, now.length) && before.at(-1 - end) === now.at(-1 - end)) end++
  return now.slice(start, now.length - end)
}

function isAhead(field) {
  return begun.get(field)?.after > Number(field.closest("[data-heard]")?.dataset.heard)
}

// Change the DOM in place, so that focus, scrolling and half-typed text survive an update.
// `ahead` is the field whose text is meant for the subject that is coming.
function morph(parent, wanted, ahead) {
  const nodes = [...wanted.childNodes]
  nodes.forEach((node, place) => {
    const old = parent.childNodes[place]
    if (!old) parent.append(node)
    else if (old.nodeName !== node.nodeName || old.name !== node.name) old.replaceWith(node)
    else if (node.nodeType !== Node.ELEMENT_NODE) old.nodeValue === node.nodeValue || (old.nodeValue = node.nodeValue)
    else morphElement(old, node, ahead)
  })
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove()
}

function morphElement(old, node, ahead) {
  if (old.isEqualNode(node) && !old.matches("select") && !old.querySelector("select")) return
  const [value, typed] = [node.value, old.value]
  const retold = old.defaultValue !== node.defaultValue
  const moved = old.dataset.about !== node.dataset.about
  const outdated = old.dataset.shows !== node.dataset.shows && !typedIn.has(old)
  for (const {name} of [...old.attributes]) if (!node.hasAttribute(name)) old.removeAttribute(name)
  for (const {name, value} of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value)
  morph(old, node, ahead)
  if (!isField(old)) return
  if (moved && old === ahead) return carry(old, typed, value)
  if (moved) begun.delete(old)
  const wanted = moved || outdated || old.matches("select") || (retold && !old.matches(":focus")) ? value : typed
  if (old.value !== wanted) old.value = wanted
  if (wanted !== typed && old.matches("input:focus")) old.select() // so that typing replaces it
}

// A comment is added to the one that the new subject has. Other fields keep just what was typed.
function carry(field, typed, held) {
  const typing = begun.get(field)
  const words = field.matches("textarea") ? [held, inserted(typing.before, typed)] : [typed]
  const text = words.filter(Boolean).join(" ")
  if (field.value !== text) field.value = text
  Object.assign(typing, {before: held && `${held} `, carried: true})
}

const COMMANDS = {
  download: ({name, base64}) => {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))
    Object.assign(document.createElement("a"), {download: name, href: URL.createObjectURL(new Blob([bytes]))}).click()
  },
  remember: ({name, value}) => { document.cookie = `${name}=${value}; max-age=31536000; samesite=strict; path=/` },
}

// The region that has `data-url` keeps the address bar, the theme and the connection's state.
// Its `data-steps` grows with every change that Back should undo.
function keepPage(marker, send, view) {
  const {url, steps, theme} = marker.dataset
  root.dataset.theme = theme
  for (const flag of ["dialog", "unkept", "logged-out"]) root.toggleAttribute(`data-${flag}`, marker.hasAttribute(`data-${flag}`))
  // After Back, an update that was already on its way must not bring the old address with it.
  if (view.awaited > Number(marker.dataset.visits)) return
  if (location.search !== url) history[view.steps && view.steps !== steps ? "pushState" : "replaceState"](null, "", url)
  const started = view.steps
  view.steps = steps
  if (started) return
  view.awaited = 0
  addEventListener("popstate", () => { view.awaited += 1; send({action: "visit", value: location.search}) })
  addEventListener("beforeunload", (event) => { if ("unkept" in root.dataset) event.preventDefault() })
  view.model.document.on_event("connection_lost", () => { root.dataset.offline = "" })
}

// The other symbol on a digit's key differs between keyboards, so it is named after the digit.
function keyName({key, code}) {
  const digit = /^Digit([0-4])$/.exec(code)?.[1]
  return digit && key !== digit ? `Shift+${digit}` : key.length === 1 ? key.toLowerCase() : key
}

export function render({model, el, view}) {
  const send = (message) => "offline" in root.dataset || model.send_msg({...message, number: ++root.sent})
  root.sent ??= 0

  function act(target, live = false) {
    const named = [...el.querySelectorAll("input[name], textarea[name], select[name]")]
    const {subject = "", kind = ""} = target.closest("[data-subject]")?.dataset ?? {}
    const fields = Object.fromEntries(named.map((field) => [field.name, field.value]))
    const value = isField(target) ? target.value : (target.dataset.value ?? "")
    const place = target.closest("[data-place]")?.dataset.place ?? ""
    // The server closes the dialog before it hears the next key, so that key needn't wait.
    if (target.dataset.action === "dialog" && !value) delete root.dataset.dialog
    send({action: target.dataset.action, value, name: target.name ?? "", subject, kind, place, fields, live})
  }

  function update() {
    const wanted = Object.assign(document.createElement("template"), {innerHTML: model.html}).content
    const field = el.querySelector("[data-about]:focus")
    const ahead = field && isAhead(field) ? field : null
    // Words about the subject that is leaving are sent while the form still names it.
    const leaving = field && wanted.querySelector(`[name="${field.name}"]`)?.dataset.about !== field.dataset.about
    if (leaving && !ahead && begun.has(field) && "live" in field.dataset) act(field)
    morph(el, wanted, ahead)
    const marker = el.querySelector("[data-url]")
    if (marker) keepPage(marker, send, view)
    const top = el.querySelector("[data-top]")
    if (top && view.section && top.dataset.top !== view.section) top.scrollIntoView()
    view.section = top?.dataset.top
    const shown = el.querySelector("[data-reveal]")
    if (shown && shown.dataset.reveal !== view.revealed) shown.scrollIntoView({block: "nearest"})
    view.revealed = shown?.dataset.reveal
    // The server gets the next spectrum ready only once this one is painted.
    const number = Number(el.querySelector("[data-heard]")?.dataset.heard)
    const painted = () => number === root.sent && model.send_msg({action: "painted", number})
    if (number >= 0) requestAnimationFrame(() => setTimeout(painted))
  }

  // A click leaves no focus behind, so that the next key is a shortcut and not a second click.
  el.addEventListener("mousedown", (event) => {
    if (!event.target.closest("button, a")) return
    event.preventDefault()
    let active = document.activeElement
    while (active?.shadowRoot?.activeElement) active = active.shadowRoot.activeElement
    active?.blur()
  })
  el.addEventListener("click", (event) => {
    const target = event.target.closest("[data-action]")
    if (target && !isField(target) && !event.target.closest("a[href^=http]")) act(target)
  })
  let waiting
  el.addEventListener("change", ({target}) => {
    waiting = clearTimeout(waiting)
    typedIn.delete(target)
    begun.delete(target)
    if (target.dataset.action) act(target)
    // A menu of commands has no name, and returns to its heading so that it can be used again.
    if (target.matches("select:not([name])")) target.selectedIndex = Math.max(0, [...target.options].findIndex((each) => each.defaultSelected))
    if (target.matches("select, [type=range]")) target.blur()
  })
  el.addEventListener("focusout", ({target}) => {
    // The browser reports no change if its last one was made by `carry`.
    if (begun.get(target)?.carried) target.dispatchEvent(new Event("change", {bubbles: true}))
    begun.delete(target)
    if (typedIn.delete(target)) target.value = target.defaultValue // the typing changed nothing
  })
  el.addEventListener("beforeinput", ({target}) => {
    if ("about" in target.dataset && !begun.has(target)) begun.set(target, {before: target.value, after: root.sent})
  })
  el.addEventListener("input", ({target}) => {
    if ("shows" in target.dataset) typedIn.add(target)
    if (!("live" in target.dataset) || waiting) return
    const report = () => {
      waiting = isAhead(target) ? setTimeout(report, 100) : null
      if (!waiting) act(target, true)
    }
    waiting = setTimeout(report, Number(target.dataset.live))
  })
  el.addEventListener("keydown", (event) => {
    const field = event.target
    if (!isField(field) || event.isComposing) return
    if (event.key === "Escape") field.blur()
    if (event.key !== "Enter" || event.shiftKey) return
    event.preventDefault()
    field.blur()
    if (field.dataset.enter) act(el.querySelector(`[data-action="${field.dataset.enter}"]`))
  })

  function shortcut(event) {
    const origin = event.composedPath()[0]
    const tabbedTo = event.key === "Enter" && origin.matches?.("button, a")
    if (isField(origin) || tabbedTo || event.ctrlKey || event.metaKey || event.altKey) return
    const usable = "dialog" in root.dataset ? '[data-action="dialog"]' : ":not(:disabled)"
    const target = el.querySelector(`[data-key~="${CSS.escape(keyName(event))}"]${usable}`)
    if (!target || event.defaultPrevented) return
    event.preventDefault()
    if (!isField(target)) return event.repeat && !("repeats" in target.dataset) ? undefined : act(target)
    target.focus()
    if (target.matches("input")) target.select()
  }

  addEventListener("keydown", shortcut)
  model.on("remove", () => removeEventListener("keydown", shortcut))
  model.on("html", update)
  model.on("msg:custom", (message) => COMMANDS[message.command](message))
  update()
}
