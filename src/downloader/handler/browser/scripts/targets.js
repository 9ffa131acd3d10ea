// Finding the element that a step names, and readying it for the mouse or the keyboard.

// Browsers lack `:contains`, and a button often has nothing else to know it by.
function matchesOf(selector) {
  const [, css, , text] = selector.match(/^([^,]*):contains\((["']?)(.*)\2\)\s*$/s) ?? [null, selector];
  const query = text != null && /(^|[\s>+~])$/.test(css) ? `${css}*` : css;
  const found = allRoots().flatMap(root => [...root.querySelectorAll(query)]);
  const holders = found.filter(element => text == null || element.textContent.includes(text));
  return text == null ? holders : holders.filter((element, at) => !element.contains(holders[at + 1] ?? null));
}

const hasMatch = selector => document.readyState != 'loading' && matchesOf(selector).length > 0;
const isDisabled = element => element.matches(':disabled') || element.closest('[aria-disabled=true]') != null;

// An element's box, counted from the corner of the top frame.
function viewportBox(element) {
  let { top, left, width, height } = element.getBoundingClientRect();
  const frame = element.ownerDocument.defaultView?.frameElement;
  if (frame) {
    const outer = viewportBox(frame);
    top += outer.top + frame.clientTop;
    left += outer.left + frame.clientLeft;
  }
  return { top, left, bottom: top + height, right: left + width };
}

function centreOf(element) {
  const { top, left, bottom, right } = viewportBox(element);
  const middle = (from, to, size) => (Math.max(from, 0) + Math.min(to, size)) / 2;
  return { x: middle(left, right, innerWidth), y: middle(top, bottom, innerHeight) };
}

function isHit(element, { x, y }) {
  let hit = document.elementFromPoint(x, y);
  while (hit && innerRoot(hit)) {
    const frame = isFrame(hit) ? hit : hit.ownerDocument.defaultView.frameElement;
    const corner = frame ? viewportBox(frame) : { left: 0, top: 0 };
    const inner = innerRoot(hit).elementFromPoint(x - corner.left, y - corner.top);
    if (!inner || inner == hit) break;
    hit = inner;
  }
  while (hit && hit != element) hit = parentOf(hit);
  return hit == element;
}

// Runs `act` on the first match that a person could use. `takesHidden` settles for one that they could not see.
async function withTarget(selector, takesHidden, act) {
  const found = matchesOf(selector);
  const enabled = found.filter(element => !isDisabled(element));
  const element = enabled.find(isVisible) ?? (takesHidden ? enabled[0] : null);
  if (!element) return { state: enabled.length ? 'hidden' : found.length ? 'disabled' : 'missing' };
  return act(element);
}

// Gives the point to click. An element that the mouse cannot reach, as under a cookie banner, is sent the events itself.
const aimAt = (selector, takesHidden) =>
  withTarget(selector, takesHidden, async element => {
    noteAction();
    if (!isHit(element, centreOf(element))) {
      element.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
      await nextIdle();
      if (!element.isConnected) return { state: 'missing' };
    }
    const point = centreOf(element);
    if (isHit(element, point)) return { state: 'point', point };
    const options = { bubbles: true, cancelable: true, composed: true, view: element.ownerDocument.defaultView };
    for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
      element.dispatchEvent(new PointerEvent(type, options));
    }
    return { state: 'done' };
  });

function announceChange(element) {
  for (const type of ['input', 'change']) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return { state: 'done' };
}

// Focuses a field and selects its text, for typing to replace. One whose keys depend on the locale is set outright.
const focusField = (selector, text) =>
  withTarget(selector, false, match => {
    const fields = 'input, textarea, [contenteditable]';
    const field = match.matches(fields) ? match : (match.control ?? (match.shadowRoot ?? match).querySelector(fields));
    if (!field || field.readOnly || ['checkbox', 'radio', 'file', 'submit', 'button'].includes(field.type)) {
      return { state: 'unfit' };
    }
    noteAction();
    field.focus();
    if (['date', 'time', 'datetime-local', 'month', 'week', 'range', 'color'].includes(field.type)) {
      field.value = text;
      return field.value == text.toLowerCase() || field.value == text ? announceChange(field) : { state: 'refused' };
    }
    if (field.select) field.select();
    else field.ownerDocument.getSelection().selectAllChildren(field);
    return { state: 'focused' };
  });

// Many pages hide the real `select` behind one of their own making.
const chooseOption = (selector, text) =>
  withTarget(selector, true, select => {
    if (select.localName != 'select') return { state: 'unfit' };
    const options = [...select.options].filter(option => !option.disabled);
    const option = options.find(({ label }) => label == text.trim()) ?? options.find(({ value }) => value == text);
    if (!option) return { state: 'refused' };
    noteAction();
    select.focus();
    option.selected = true;
    return announceChange(select);
  });
