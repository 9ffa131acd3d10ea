// Runs in each frame before the page's own scripts, and tracks the work that they have put off. A page with none is
// finished, and need not be watched for half a second. quiet.js asks through events, which cross JavaScript worlds.
(() => {
  const { apply, construct } = Reflect;
  const { CustomEvent, Proxy } = window;
  const now = performance.now.bind(performance);
  const send = dispatchEvent.bind(window);
  const pending = new Map();
  // Counts crawl's actions. Work belongs to the action that caused it, so a timer that renews itself stays with an old one.
  let action = 0;
  let runningFor = null;
  // The latest action to start work whose end cannot be seen from here.
  let untrackedFor = -1;
  let hasLeft = false;

  const track = (kind, set, clear, { delayOf, repeats }) => {
    window[set] = new Proxy(window[set], {
      apply(native, self, [callback, ...rest]) {
        if (typeof callback != 'function') {
          untrackedFor = action;
          return apply(native, self, [callback, ...rest]);
        }
        const delay = delayOf(rest[0]);
        const work = { cause: runningFor ?? action, due: now() + delay };
        function run(...args) {
          if (hasLeft) return;
          if (repeats) work.due = now() + delay;
          else pending.delete(kind + id);
          runningFor = work.cause;
          try {
            return apply(callback, this, args);
          } finally {
            runningFor = null;
          }
        }
        const id = apply(native, self, [run, ...rest]);
        pending.set(kind + id, work);
        return id;
      },
    });
    window[clear] = new Proxy(window[clear], {
      apply: (native, self, args) => (pending.delete(kind + args[0]), apply(native, self, args)),
    });
  };
  const given = delay => +delay || 0;
  track('timer', 'setTimeout', 'clearTimeout', { delayOf: given });
  track('timer', 'setInterval', 'clearInterval', { delayOf: given, repeats: true });
  track('frame', 'requestAnimationFrame', 'cancelAnimationFrame', { delayOf: () => 0 });
  track('idle', 'requestIdleCallback', 'cancelIdleCallback', { delayOf: () => 0 });

  const noteUse = {
    apply: (native, self, args) => ((untrackedFor = action), apply(native, self, args)),
    construct: (native, args, target) => ((untrackedFor = action), construct(native, args, target)),
  };
  const untracked = [
    [Worker.prototype, 'postMessage'],
    [window, 'Worker BroadcastChannel DecompressionStream FileReader createImageBitmap'],
    [IDBFactory.prototype, 'open'],
    [IDBDatabase.prototype, 'transaction'],
    [Blob.prototype, 'text arrayBuffer stream'],
    [window.WebAssembly, 'compile compileStreaming instantiate instantiateStreaming'],
    [window.SubtleCrypto?.prototype, 'decrypt deriveBits deriveKey digest encrypt generateKey importKey sign verify'],
    [window.CacheStorage?.prototype, 'open match'],
    [window.LockManager?.prototype, 'request'],
    [window.Scheduler?.prototype, 'postTask'],
  ];
  for (const [owner, names] of untracked) {
    for (const name of names.split(' ')) {
      if (owner?.[name]) owner[name] = new Proxy(owner[name], noteUse);
    }
  }

  addEventListener('crawl-action', () => action++);
  // Makes the page harmless where it is, which costs much less than a trip to about:blank. Opening the document drops
  // its frames and every listener. Untracked work cannot be stopped, so the event then stays uncancelled.
  const [stop, open, close] = [window.stop.bind(window), document.open.bind(document), document.close.bind(document)];
  addEventListener('crawl-leave', event => {
    if (untrackedFor >= 0) return;
    hasLeft = true;
    stop();
    open();
    close();
    event.preventDefault();
  });
  addEventListener('crawl-ask', () => {
    let own = untrackedFor == action ? 0 : Infinity;
    let any = untrackedFor >= 0 ? 0 : Infinity;
    pending.forEach(({ cause, due }) => {
      const wait = due - now();
      if (wait < any) any = wait;
      if (wait < own && cause == action) own = wait;
    });
    send(new CustomEvent('crawl-answer', { detail: `${own} ${any}` }));
  });
})();
