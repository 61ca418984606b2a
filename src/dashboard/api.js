// The REST API, and the token that it needs.

const TOKEN = 'rehearse-token';
/** However many events ask for it, a view is read no more often than this. */
const REFRESH_MS = 100;
const PATIENCE_MS = 2000;

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** It is kept in this origin's storage: a cookie would go to every app on another port of the host. @returns {string} */
export function token() {
  return localStorage.getItem(TOKEN) ?? '';
}

/** @param {string} value */
export function keepToken(value) {
  localStorage.setItem(TOKEN, value.trim());
}

/** @param {string} path @param {Record<string, unknown>} query @returns {string} With the parameters that have a value. */
export function withQuery(path, query) {
  const given = Object.entries(query)
    .filter(([, value]) => value || value === 0)
    .map(([name, value]) => [name, String(value)]);
  return given.length ? `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(given)}` : path;
}

/** @param {string} line A method and a path. @param {unknown} [body] @returns {Promise<Response>} */
export async function send(line, body) {
  const [method, path] = line.split(' ');
  // Relative, so that a proxy may serve the dashboard below a path.
  const reply = await fetch(`.${path}`, {
    method,
    headers: { authorization: `Bearer ${encodeURI(token())}` },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, 'The server cannot be reached.');
  });
  if (reply.ok) return reply;
  if (reply.status === 401) dispatchEvent(new Event('signedout'));
  const { detail = reply.statusText } = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, Array.isArray(detail) ? detail.map(({ msg }) => msg).join('; ') : detail);
}

/** @param {string} line @param {Record<string, unknown>} [query] `process` has another process answer. @param {unknown} [body] @returns {Promise<any>} */
export async function api(line, query = {}, body = undefined) {
  const reply = await send(withQuery(line, query), body);
  return reply.status === 204 ? null : reply.json();
}

/** A reading from another process, which never answers if it is suspended. @template T @param {Promise<T>} reading @returns {Promise<T | 'silent'>} */
export function promptly(reading) {
  return Promise.race([
    reading,
    /** @type {Promise<'silent'>} */ (
      new Promise((resolve) => {
        setTimeout(resolve, PATIENCE_MS, 'silent');
      })
    ),
  ]);
}

/**
 * Something that is read from the server. One reading follows another, so an older answer never replaces a newer.
 * @template T @param {() => Promise<T>} read @param {() => void} draw
 */
export function resource(read, draw) {
  let [isReading, isStale] = [false, false];
  const held = {
    data: /** @type {T | undefined} */ (undefined),
    error: '',
    async refresh() {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale;) {
        isStale = false;
        await read().then(
          (data) => Object.assign(held, { data, error: '' }),
          (error) => {
            held.error = error.message;
          },
        );
        draw();
        await new Promise((resolve) => {
          setTimeout(resolve, REFRESH_MS);
        });
      }
      isReading = false;
    },
  };
  held.refresh();
  return held;
}

/** Pictures and videos as blobs, which last until `signal` fires. @param {() => void} draw @param {AbortSignal} signal @returns {import('./shared/player.js').Source} */
export function blobs(draw, signal) {
  /** @type {Map<string, string | undefined>} */
  const known = new Map();
  signal.addEventListener('abort', () => known.forEach((url) => URL.revokeObjectURL(url ?? '')));
  return (link) => {
    if (!known.has(link)) {
      known.set(link, undefined);
      send(`GET ${link}`)
        .then((reply) => reply.blob())
        .then(
          (blob) => {
            if (!signal.aborted) known.set(link, URL.createObjectURL(blob));
            draw();
          },
          () => {},
        );
    }
    return known.get(link);
  };
}
