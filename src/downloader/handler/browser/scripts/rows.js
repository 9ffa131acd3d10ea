// Keeps the rows that a list takes out of the document, while it scrolls or when a click turns its page.
//
// A list is any element with several children of one tag. After each action its rows are compared with those that it
// had, by their text and their place in the pane that scrolls. A row that went while out of view, and whose place
// nothing took, was recycled. Any other change is the page's own business.

const lists = new Map();
const changed = new Set();
let visited = new WeakSet();
// Anything taller, in screens, is a part of the layout and not a row.
const TALLEST_ROW = 10;

const noteChanges = records => {
  for (const { target } of records) {
    for (let node = target; node && !changed.has(node); node = parentOf(node)) changed.add(node);
  }
};
const rowObserver = new MutationObserver(noteChanges);

const keptRows = list => [...list.earlierPages, ...list.rows.filter(row => !row.element)];
const hasKeptRows = element => lists.get(element)?.hasKept;
const keptLength = () => [...lists.values()].flatMap(keptRows).reduce((sum, row) => sum + row.html.length, 0);

// Starts from the page as it is now. `cause` is as for `captureRows`.
function watchRows(cause) {
  visited = new WeakSet();
  captureRows(cause);
}

// `cause` is what was done since the last call: 'scroll', a repeated 'click', or some 'other' step.
function captureRows(cause) {
  if (!document.body || (cause == 'other' && !lists.size)) return;
  noteChanges(rowObserver.takeRecords());
  const orphans = new Map();
  for (const [element, list] of lists) {
    if (element.isConnected) continue;
    orphans.set(list.path, list);
    lists.delete(element);
  }
  const turned = [];
  const visit = (element, pane, path) => {
    if (visited.has(element) && !changed.has(element)) return;
    if (!visited.has(element)) {
      const root = element == document.body ? document : innerRoot(element);
      if (root) rowObserver.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
    }
    if (element == element.ownerDocument.body) pane = element.ownerDocument.scrollingElement ?? element;
    if (isScrollable(element)) pane = element;
    const children = childrenOf(element).filter(child => child.nodeType == Node.ELEMENT_NODE);
    // A page may build the list's own element anew each time.
    if (!lists.has(element) && orphans.has(path)) {
      lists.set(element, orphans.get(path));
      orphans.delete(path);
    }
    if (children.length > 1 || lists.has(element)) updateList(element, children, pane, path, cause, turned);
    visited.add(element);
    for (const child of children) visit(child, pane, `${path} ${child.localName}.${child.classList[0] ?? ''}`);
  };
  visit(document.body, null, '');
  changed.clear();
  keepTurnedPage(turned);
}

function updateList(element, children, pane, path, cause, turned) {
  const known = lists.get(element);
  const view = { top: pane.scrollTop, bottom: pane.scrollTop + pane.clientHeight, height: pane.clientHeight };
  const origin = (isDocumentPane(pane) ? 0 : pane.getBoundingClientRect().top) - pane.scrollTop;
  const tags = known?.tags ?? new Set();
  for (const [tag, alike] of groupBy(children, child => child.localName)) if (alike.length > 1) tags.add(tag);
  const boxes = children
    .filter(child => tags.has(child.localName))
    .map(child => boxOf(child, origin))
    .filter(box => box.height > 0 && box.height < TALLEST_ROW * view.height && box.top + box.height > 0);
  // The parts of a row are alike too, but a list that recycles its rows spans a good part of its pane.
  const isLong = () =>
    boxes.some(box => Math.abs(box.top - boxes[0].top) + box.height >= Math.min(view.height / 4, 100));
  if (!known && (boxes.length < 2 || (cause != 'click' && !isLong()))) return;

  const previous = new Map(known?.rows.map(row => [row.element, row]));
  const contentOf = ({ element }) => (!changed.has(element) && previous.get(element)) || rowContent(element);
  const rows = boxes.map(box => ({ ...contentOf(box), ...box })).filter(row => row.key);
  const list = known ?? { path, tags, rows: [], earlierPages: [] };
  lists.set(element, list);
  if (cause == 'click' && list.rows.every(row => row.element)) {
    turned.push({ list, lost: lostRows(list.rows, rows) });
    list.rows = rows;
  } else {
    list.rows = [...recycledRows(list.rows, rows, view, cause), ...rows];
  }
  list.hasKept = keptRows(list).length > 0;
}

function boxOf(element, origin) {
  let box = element.getBoundingClientRect();
  if (!box.height && getComputedStyle(element).display == 'contents') {
    const range = new Range();
    range.selectNodeContents(element);
    box = range.getBoundingClientRect();
  }
  return { element, top: box.top - origin, height: box.height, left: box.left, width: box.width };
}

// A row with no `key` is a spacer, a placeholder, a spare for later use, or something that floats over the list.
function rowContent(element) {
  const style = getComputedStyle(element);
  if (style.visibility == 'hidden' || style.position == 'fixed' || style.position == 'sticky') return { key: '' };
  const html = htmlOf(element);
  return { html, key: keyOf(html), className: element.getAttribute('class') };
}

const textsOf = html =>
  html
    .split(/<[^>]*>/)
    .map(text => text.trim())
    .filter(Boolean);
const keyOf = html => textsOf(html).join('\n') || (html.match(/ (src|href)="[^"]+"|url\([^)]+\)/g)?.join() ?? '');

function groupBy(things, keyOfThing) {
  const groups = new Map();
  for (const thing of things) {
    const key = keyOfThing(thing);
    if (!groups.get(key)?.push(thing)) groups.set(key, [thing]);
  }
  return groups;
}

// Those of the rows from `before` that the list has put away.
function recycledRows(before, rows, view, cause) {
  const [old, current] = [before, rows].map(some => groupBy(some, row => row.key));
  const isUnique = key => old.get(key)?.length == 1 && current.get(key)?.length == 1;
  const shift = shiftOf(old, rows, view, isUnique);
  const unmatched = new Set(rows);
  const gone = before.filter(row => {
    row.top += shift;
    // Rows move a little when a list measures their real heights.
    const leeway = (isUnique(row.key) ? Math.max(view.height, row.height) : row.height) / 2;
    const isSame = other =>
      unmatched.has(other) &&
      Math.abs(other.top - row.top) < leeway &&
      (isUnique(row.key) || Math.abs(other.left - row.left) <= row.width / 2);
    const stayed = other => unmatched.has(other) && other.element == row.element && other.html == row.html;
    const alike = current.get(row.key) ?? [];
    return !unmatched.delete(alike.find(isSame) ?? alike.find(other => stayed(other) && isUnique(row.key)));
  });
  const covers = (other, row) =>
    Math.abs(other.top + other.height / 2 - row.top - row.height / 2) < Math.max(other.height, row.height) / 2 &&
    Math.abs(other.left - row.left) <= Math.max(other.width, row.width) / 2;
  const newcomers = [...unmatched];
  const isReplaced = row => newcomers.some(other => covers(other, row));
  // A filter or a new order makes it another list.
  if (cause == 'other' && gone.some(isReplaced)) return [];
  const wasRemoved = row => row.element && row.top >= view.top && row.top + row.height <= view.bottom;
  return gone.filter(row => !wasRemoved(row) && !isReplaced(row)).map(putAway);
}

// How far the known rows have moved, as they do when a list drops rows and leaves no space for them.
function shiftOf(old, rows, view, isUnique) {
  const isInView = row => row.top < view.bottom && row.top + row.height > view.top;
  const isUnmoved = row => old.get(row.key)?.some(known => Math.abs(known.top - row.top) < 2);
  if (rows.some(row => isInView(row) && isUnmoved(row))) return 0;
  const moves = rows.filter(row => isUnique(row.key)).map(row => Math.round(row.top - old.get(row.key)[0].top));
  return [...groupBy(moves, move => move).values()].sort((a, b) => b.length - a.length)[0]?.[0] ?? 0;
}

// The row's element may show another row by now, so what is known of the lists inside it no longer holds.
function putAway(row) {
  if (!row.element) return row;
  for (const inner of [row.element, ...allElements(row.element)]) lists.delete(inner);
  return { ...row, element: null };
}

// The rows from `before` of whose own text little is left. One that only wraps a list which grew is not among them.
function lostRows(before, rows) {
  const keys = new Set(rows.map(row => row.key));
  const missing = before.filter(row => !keys.has(row.key));
  if (missing.length < 2) return [];
  const left = new Set(rows.flatMap(row => row.key.split('\n')));
  const owners = groupBy(
    before.flatMap(row => [...new Set(row.key.split('\n'))]),
    text => text,
  );
  const length = texts => texts.join('').length;
  const lost = missing.filter(row => {
    const own = row.key.split('\n').filter(text => owners.get(text).length == 1);
    return 2 * length(own.filter(text => left.has(text))) <= length(own);
  });
  return lost.length < 2 ? [] : lost;
}

// Of the lists that lost rows to a click, the innermost one that accounts for most of the loss has turned its page.
function keepTurnedPage(turned) {
  const loss = ({ lost }) => lost.reduce((sum, row) => sum + row.key.length, 0);
  const most = turned.reduce((most, one) => Math.max(most, loss(one)), 0);
  if (!most) return;
  const { list, lost } = turned.findLast(one => loss(one) >= 0.7 * most);
  const seen = new Set(list.earlierPages.map(row => row.html));
  list.earlierPages = list.earlierPages.concat(lost.filter(row => !seen.has(row.html)).map(putAway));
  list.hasKept = true;
}

// The HTML of a list's children, with the kept rows in their places.
function withKeptRows(element, ofChild) {
  const list = lists.get(element);
  const [live, kept] = [new Set(list.rows.map(row => row.element)), keptRows(list)];
  const [keys, classes] = [new Set(list.rows.map(row => row.key)), new Set(kept.map(row => row.className))];
  const [head, tail] = [[], []];
  let others = head;
  for (const child of childrenOf(element)) {
    if (live.has(child)) {
      others = tail;
      continue;
    }
    const html = ofChild(child);
    const key = list.tags.has(child.localName) ? keyOf(html) : null;
    const isStandIn = key == '' ? classes.has(child.getAttribute('class')) : keys.has(key);
    if (!isStandIn) others.push(html);
  }
  const earlier = list.earlierPages.map(row => row.html);
  const seen = new Set(earlier);
  const rows = list.rows
    .toSorted((a, b) => Math.round(a.top - b.top) || a.left - b.left)
    .filter(row => !seen.has(row.html));
  return [
    ...head,
    ...earlier,
    ...rows.map(row => (row.element?.isConnected ? ofChild(row.element) : row.html)),
    ...tail,
  ];
}
