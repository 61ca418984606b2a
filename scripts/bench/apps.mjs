// The applications to measure against, and what a module must export to be one.
import path from 'node:path';

/**
 * @typedef {object} Step One action: `goto` a path, `fill` a selector with `text`, or `click` a selector.
 * @property {string} [goto]
 * @property {string} [url] `goto` on the running application.
 * @property {string} [fill]
 * @property {string} [text]
 * @property {string} [click]
 * @property {string} [name] The start of the element's accessible name.
 * @property {string} [see] Text that the step must bring onto the page.
 * @property {boolean} [loads] The click opens a page with files of its own to load.
 */
/** @typedef {(n: number) => Step[]} Flow One user's way through the application. No two flows have the same `n`. */
/** @typedef {{ url: string, done: () => number | Promise<number>, stop: () => unknown }} Running `done()` counts the flows that ran to their end. */
/** @typedef {Running & { nextFlow: () => Step[] }} App */

const BUNDLED = ['shop', 'django', 'swagger'];

/** @type {(nameOrPath: string) => Promise<App>} */
export async function startApp(nameOrPath) {
  /** @type {{ start: () => Promise<Running>, flow: Flow }} */
  const { start, flow } = await import(BUNDLED.includes(nameOrPath) ? `./${nameOrPath}.mjs` : path.resolve(nameOrPath));
  const running = await start();
  let serial = 0;
  return { ...running, nextFlow: () => flow(serial++).map((s) => (s.goto ? { ...s, url: running.url + s.goto } : s)) };
}
