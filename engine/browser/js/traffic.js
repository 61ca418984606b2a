// For WebDriver, which has no network events: follows the page's requests from the moment it is first run.

/** @returns {Map<number, string[]>} The method and URL of each open request. */
function followTraffic() {
  /** @type {Map<number, string[]>} */
  const open = new Map();
  let serial = 0;
  /** @param {string} method @param {unknown} url */
  const begin = (method, url) => {
    const id = ++serial;
    open.set(id, [method.toUpperCase(), String(url)]);
    // The page's own handler goes first, and may start the next request.
    return () => {
      setTimeout(() => open.delete(id), 10);
    };
  };

  // A navigation that a script starts ends this document, or turns out to be a download.
  window.addEventListener('beforeunload', () => {
    setTimeout(begin('leaving', location.pathname), 5000);
  });

  const { fetch } = window;
  window.fetch = (...args) => {
    const [input, init] = args;
    const end =
      input instanceof Request ? begin(init?.method ?? input.method, input.url) : begin(init?.method ?? 'GET', input);
    return fetch.apply(window, args).finally(end);
  };
  const { prototype } = window.XMLHttpRequest;
  const prepare = prototype.open;
  /** @this {XMLHttpRequest} @param {any[]} args */
  prototype.open = function (...args) {
    this.addEventListener(
      'loadstart',
      () => this.addEventListener('loadend', begin(args[0], args[1]), { once: true }),
      { once: true },
    );
    Reflect.apply(prepare, this, args);
  };
  return open;
}
