// The page as one tree, through open shadow roots and frames of the same origin, and that tree as HTML.

const isFrame = element => element.localName == 'iframe' || element.localName == 'frame';
const isSlot = node => node.localName == 'slot' && node.getRootNode().host;
const isVisible = element => element.checkVisibility({ checkVisibilityCSS: true });

const shadowOf = element => (element.localName == 'form' ? null : element.shadowRoot);
// The shadow root or the frame's document that an element shows.
const innerRoot = element => shadowOf(element) ?? (isFrame(element) ? element.contentDocument : null);

function* allElements(root = document) {
  for (const element of root.querySelectorAll('*')) {
    yield element;
    const inner = innerRoot(element);
    if (inner) yield* allElements(inner);
  }
}

const allRoots = () => [document, ...Array.from(allElements(), innerRoot).filter(Boolean)];

function parentOf(node) {
  return node.assignedSlot ?? node.parentNode ?? node.host ?? node.defaultView?.frameElement;
}

// A node's children as they are shown: a slot gives way to what fills it. What no slot takes comes last.
function childrenOf(node) {
  const filled = child => {
    if (!isSlot(child)) return [child];
    const assigned = child.assignedNodes();
    return (assigned.length ? assigned : [...child.childNodes]).flatMap(filled);
  };
  if (isFrame(node)) return node.contentDocument?.body ? [node.contentDocument.body] : [];
  // In a form, a field hides the property that has its name.
  const own = [...Reflect.get(Node.prototype, 'childNodes', node)];
  return (shadowOf(node) ? [...node.shadowRoot.childNodes, ...own.filter(child => !child.assignedSlot)] : own).flatMap(
    filled,
  );
}

const LINKS = ['href', 'src', 'action'];
const ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
const escaped = text => text.replace(/[&<>"]/g, mark => ESCAPES[mark]);

// The elements at or under `top` for which `outerHTML` would leave something out.
function composedUnder(top) {
  const composed = new Set();
  for (const element of [top, ...allElements(top), ...(innerRoot(top) ? allElements(innerRoot(top)) : [])]) {
    const isInFrame = element.ownerDocument != document;
    const isRewritten = isInFrame && (element.localName == 'body' || LINKS.some(name => element.hasAttribute(name)));
    if (isRewritten || innerRoot(element) || isSlot(element) || hasKeptRows(element)) {
      for (let node = element; node && !composed.has(node); node = node == top ? null : parentOf(node))
        composed.add(node);
    }
  }
  return composed;
}

function htmlOf(node, composed = composedUnder(node)) {
  if (node.nodeType == Node.TEXT_NODE) return escaped(node.data);
  if (node.nodeType == Node.COMMENT_NODE) return `<!--${node.data}-->`;
  if (!composed.has(node)) return node.outerHTML ?? '';
  const ofChild = child => htmlOf(child, composed);
  const content = () => (hasKeptRows(node) ? withKeptRows(node, ofChild) : childrenOf(node).map(ofChild)).join('');
  // A parser reads what is inside an `iframe` as text, and allows only one `body`.
  if (isFrame(node)) return `${startTag(node)}</${node.localName}>${content()}`;
  if (node == node.ownerDocument.body && node != document.body) {
    return `<frame-content src="${escaped(node.ownerDocument.URL)}">${content()}</frame-content>`;
  }
  // It also drops all content from a `frameset`.
  if (node.localName == 'frameset') return `<div>${content()}</div>`;
  if (node.localName == 'script') return node.outerHTML;
  const isVoid = !node.firstChild && !node.outerHTML.endsWith(`</${node.localName}>`);
  return isVoid ? startTag(node) : `${startTag(node)}${content()}</${node.localName}>`;
}

// A frame's links are made absolute, since they will be read against the page's URL.
function startTag(element) {
  const attributes = element.getAttributeNames().map(name => {
    let value = element.getAttribute(name);
    if (element.ownerDocument != document && LINKS.includes(name)) {
      try {
        value = new URL(value, element.baseURI).href;
      } catch {
        // What is no URL stays as it is written.
      }
    }
    return ` ${name}="${escaped(value)}"`;
  });
  return `<${element.localName}${attributes.join('')}>`;
}

function storedEntries() {
  try {
    return Array.from({ length: localStorage.length }, (_, at) => localStorage.key(at)).map(key =>
      [key, localStorage.getItem(key)].map(text => text.toWellFormed()),
    );
  } catch {
    // A sandboxed page has no storage.
    return null;
  }
}

function read() {
  if (lists.size) captureRows('scroll');
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : '';
  const html = document.documentElement ? htmlOf(document.documentElement) : '';
  const isUnread = element => isFrame(element) && !element.contentDocument && element.src.startsWith('http');
  const unreadFrames = [...allElements()].filter(isUnread).map(frame => frame.src);
  return { url: location.href, html: (doctype + html).toWellFormed(), unreadFrames, storage: storedEntries() };
}

// Figures that rise when the page grows.
function measure() {
  const size = { elements: 0, text: 0, height: 0, kept: keptLength() };
  for (const root of allRoots()) {
    size.elements += root.querySelectorAll('*').length;
    size.text += (root.documentElement ?? root).textContent?.length ?? 0;
    size.height += root.scrollingElement?.scrollHeight ?? 0;
  }
  return size;
}
