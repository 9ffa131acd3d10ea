// Whether the page has work left that does not show on the network. timers.js does the tracking.

function* allWindows(view = window) {
  yield view;
  for (let at = 0; at < view.length; at++) yield* allWindows(view[at]);
}

// Tells whether the window could be reached, which one of another origin cannot.
function tell(view, type) {
  try {
    return view.dispatchEvent(new Event(type));
  } catch {
    return false;
  }
}

function noteAction() {
  for (const view of allWindows()) tell(view, 'crawl-action');
}

// Waits for a frame, in which observers fire, and for the tasks that follow it. Tells whether those came to an end.
async function nextIdle() {
  await new Promise(resolve => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 250);
  });
  return new Promise(resolve => requestIdleCallback(({ didTimeout }) => resolve(!didTimeout), { timeout: 100 }));
}

// The milliseconds until the page next does something: `own` because of the latest action, `any` for any reason.
async function pendingWork() {
  if (document.readyState != 'complete') return null;
  let hasChanged = false;
  const observer = new MutationObserver(() => (hasChanged = true));
  observer.observe(document, { subtree: true, childList: true });
  const isIdle = await nextIdle();
  observer.disconnect();
  const work = { own: isIdle && !hasChanged ? Infinity : 0, any: Infinity };
  for (const view of allWindows()) {
    let answer = 'Infinity 0';
    const listener = event => (answer = event.detail);
    if (tell(view, 'crawl-reach')) {
      view.addEventListener('crawl-answer', listener);
      tell(view, 'crawl-ask');
      view.removeEventListener('crawl-answer', listener);
    }
    const [own, any] = answer.split(' ').map(Number);
    work.own = Math.min(work.own, own);
    work.any = Math.min(work.any, any);
  }
  // Scripts wait for `transitionend`.
  const willEnd = animation =>
    animation.playState == 'running' && isFinite(animation.effect?.getComputedTiming().endTime);
  if (document.getAnimations().some(willEnd)) work.any = 0;
  const inRange = wait => Math.ceil(Math.min(Math.max(wait, 0), 1e9));
  return { own: inRange(work.own), any: inRange(work.any), elements: document.getElementsByTagName('*').length };
}
