// Where in the dashboard the user is. All of it is in the address, such as #/runs/ID?status=failed&step=3.
import { withQuery } from './api.js';

/** @returns {{ path: string[], query: Record<string, string> }} */
export function place() {
  const [path, query] = location.hash.slice(1).split('?');
  return { path: path.split('/').filter(Boolean), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {(string | undefined)[]} path @param {Record<string, unknown>} [query] @returns {string} */
export function href(path, query = {}) {
  return withQuery(`#/${path.filter(Boolean).join('/')}`, query);
}

/** @param {string} to */
export function go(to) {
  location.hash = to;
}

/** Changes parameters, without a new entry in the history. @param {Record<string, unknown>} changes */
export function refine(changes) {
  const { path, query } = place();
  location.replace(href(path, { ...query, ...changes }));
}
