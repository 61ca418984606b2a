// What several views are made of.
import { place, refine } from './place.js';
import { h } from './shared/dom.js';

/** @typedef {import('./shared/dom.js').Child} Child */
/** @typedef {{ id: string, pid: number, command: string, project: string, started: string }} Process */
/** @typedef {{ own: string, workspace: string, processes: Process[] }} Processes */
/** @typedef {{ description: string, by_person: boolean }} ListedStep */
/** @typedef {{ id: string, kind: string, process: Process, name?: string, seconds_left?: number, busy?: boolean, state?: string, question?: string, locator?: { description: string, context: string | null, rejected: string | null }, page: { url: string, dialog: string | null, is_held: boolean, steps: ListedStep[] } | null }} Session */
/** @typedef {{ used: number, max: number, all: Session[], silent: string[] }} Sessions */
/**
 * What a view is given.
 * @typedef {object} Context
 * @property {() => void} draw
 * @property {AbortSignal} signal Fires when the view is left.
 * @property {(work: () => Promise<unknown>) => Promise<void>} attempt Does what the user asked, and shows its error or the text that it returns.
 * @property {() => Processes} processes
 * @property {{ data?: Sessions, refresh: () => unknown }} sessions
 */
/** @typedef {{ render: () => Child, hear?: (event: import('./live.js').Event) => void, moved?: () => void }} View */

/** @param {string} title @param {Child} advice @param {Child} [action] @returns {Child} */
export function empty(title, advice, action) {
  return h('div.empty', null, h('h2', null, title), h('p', null, advice), action && h('div.row', null, action));
}

/** @template T @param {{ data?: T, error: string }} held @param {(data: T) => Child} show @returns {Child} */
export function loaded({ data, error }, show) {
  if (data !== undefined) return show(data);
  return error && empty('This cannot be shown', error);
}

/** A button that is off while its work goes on. @param {Context} context @param {string} label @param {() => Promise<unknown>} work @param {Record<string, any>} [props] @returns {import('./shared/dom.js').Shape} */
export function action({ attempt }, label, work, props) {
  const onclick = async (/** @type {any} */ { currentTarget: button }) => {
    if (button.ariaBusy) return;
    button.ariaBusy = 'true';
    await attempt(work);
    button.ariaBusy = null;
  };
  return h('button', { key: label, type: 'button', ...props, onclick }, label);
}

/** A form whose fields go to `work` by their names. @param {Context} context @param {string} name @param {(fields: Record<string, string>, form: HTMLFormElement) => Promise<unknown>} work @param {Child[]} children @returns {import('./shared/dom.js').Shape} */
export function form({ attempt }, name, work, ...children) {
  const onsubmit = async (/** @type {any} */ event) => {
    event.preventDefault();
    const element = event.target;
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    await attempt(() => work(/** @type {any} */ (Object.fromEntries(new FormData(element))), element));
    element.ariaBusy = null;
  };
  return h(name, { onsubmit }, ...children);
}

/** @param {string} name @param {string} label @param {Record<string, any>} [props] @returns {import('./shared/dom.js').Shape} */
export function input(name, label, props) {
  return h('input.grow', {
    name,
    'aria-label': label,
    placeholder: label,
    required: true,
    autocomplete: 'off',
    ...props,
  });
}

/** Sets a parameter of the address. @param {string} name @param {string} label @param {string[][]} options Values and labels. @returns {Child} */
export function filter(name, label, options) {
  const value = place().query[name] ?? '';
  const onchange = (/** @type {any} */ event) => refine({ [name]: event.target.value });
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return h(
    'select',
    { key: name, 'aria-label': label, value, onchange },
    all.map(([each, text]) => h('option', { key: each, value: each }, text)),
  );
}

/** @param {string} label @returns {Child} */
export function search(label) {
  return h('input', {
    type: 'search',
    'aria-label': label,
    placeholder: label,
    value: place().query.search ?? '',
    oninput: (/** @type {any} */ event) => refine({ search: event.target.value }),
  });
}

/** @param {number} percent @returns {Child} */
export function meter(percent) {
  return h('div.meter', null, h('div', { style: { width: `${percent}%` } }));
}

/** @param {string} path @returns {string} */
export function folderName(path) {
  return path.split(/[\\/]/).at(-1) ?? path;
}

/** @param {Process} process @returns {string} */
export function processName({ command, pid }) {
  return `${command === 'stdio' ? "Agent's server" : `rehearse ${command === 'http' ? '--http' : command}`} (${pid})`;
}

/** Calls `work` now and then, while the view can be seen. @param {Context} context @param {number} ms @param {() => unknown} work */
export function every({ signal }, ms, work) {
  const timer = setInterval(() => document.hidden || work(), ms);
  signal.addEventListener('abort', () => clearInterval(timer));
}

/** A view inside another, which is made anew whenever its key changes. @param {Context} context @returns {{ show: (key: string, make: (context: Context) => View) => Child, current?: View }} */
export function slot(context) {
  let [shown, leaving] = [/** @type {string | null} */ (null), new AbortController()];
  /** @type {ReturnType<typeof slot>} */
  const held = {
    show(key, make) {
      if (key !== shown) {
        leaving.abort();
        [shown, leaving] = [key, new AbortController()];
        held.current = make({ ...context, signal: AbortSignal.any([context.signal, leaving.signal]) });
      }
      return held.current?.render();
    },
  };
  return held;
}
