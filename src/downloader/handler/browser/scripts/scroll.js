// Passes every screen of whatever scrolls: the document, panes inside it, and frames.

// Screens overlap, so that a list always shows some row that it showed before.
const SCREEN_SHARE = 0.85;
const SMALLEST_PANE = 60;
// Each pane, and how far it still has to go in this pass. A page that grows meanwhile does not prolong the pass.
let distances = new Map();
let lastMoved = null;

const isDocumentPane = pane => pane == pane.ownerDocument.scrollingElement;
const distanceLeft = pane => pane.scrollHeight - pane.clientHeight - pane.scrollTop;

function isScrollable(element, overflows = ['auto', 'scroll']) {
  return (
    element.clientHeight >= SMALLEST_PANE &&
    element.scrollHeight > element.clientHeight + 1 &&
    !['textarea', 'select'].includes(element.localName) &&
    (isDocumentPane(element) || (overflows.includes(getComputedStyle(element).overflowY) && !passesOverflowOn(element)))
  );
}

// The `overflow` of `body` is that of the window, unless `html` has its own.
const passesOverflowOn = element =>
  element == element.ownerDocument.body && getComputedStyle(element.parentElement).overflowY == 'visible';

// A pass from the top is needed only once; later ones go on from where it ended.
function beginPass(isFirst) {
  const elements = [...allElements()];
  let panes = elements.filter(element => isScrollable(element));
  // A pane with a scroll bar of the page's own making hides its overflow.
  if (!panes.length) panes = elements.filter(element => isScrollable(element, ['hidden']));
  const area = pane => (pane == document.scrollingElement ? 0 : pane.clientWidth * pane.clientHeight);
  panes.sort((a, b) => area(b) - area(a));
  const away = isFirst ? panes.filter(pane => pane.scrollTop > 0) : [];
  if (away.length) noteAction();
  for (const pane of away) pane.scrollTo({ top: 0, behavior: 'instant' });
  distances = new Map(panes.map(pane => [pane, distanceLeft(pane)]));
  return away.length > 0;
}

// Moves one pane by a screen, and tells whether any had further to go. Panes in view go before the document.
function nextScreen() {
  if (!distances.size) return false;
  captureRows('scroll');
  const unfinished = [...distances.keys()].filter(pane => Math.min(distances.get(pane), distanceLeft(pane)) >= 1);
  const isInView = pane => {
    const { top, bottom } = viewportBox(pane);
    return pane == document.scrollingElement || (bottom > 0 && top < innerHeight);
  };
  const pane = unfinished.find(isInView) ?? unfinished[0];
  if (!pane) return false;
  noteAction();
  const holder = isDocumentPane(pane) ? pane.ownerDocument.defaultView?.frameElement : pane;
  holder?.scrollIntoView({ block: 'nearest', behavior: 'instant' });
  const [from, step] = [pane.scrollTop, Math.min(distances.get(pane), SCREEN_SHARE * pane.clientHeight)];
  pane.scrollBy({ top: Math.ceil(step), behavior: 'instant' });
  distances.set(pane, pane.scrollTop > from ? distances.get(pane) - step : 0);
  lastMoved = pane;
  return true;
}

// Backs off and returns, for a page that missed the arrival at its end. Gives a point at which to turn the wheel.
async function nudge() {
  const pane = lastMoved?.isConnected ? lastMoved : document.scrollingElement;
  if (!pane) return { x: 0, y: 0 };
  noteAction();
  const from = pane.scrollTop;
  pane.scrollBy({ top: -pane.clientHeight, behavior: 'instant' });
  await nextIdle();
  pane.scrollTo({ top: from, behavior: 'instant' });
  return pane == document.scrollingElement ? { x: innerWidth / 2, y: innerHeight / 2 } : centreOf(pane);
}
