// One open page: watching it, answering its question, taking it over, and saving what was done.
import { api } from '../api.js';
import { action, form, input, processName } from '../parts.js';
import { go, href } from '../place.js';
import { controls, inputQueue, livePicture, pointOf } from '../screen.js';
import { h } from '../shared/dom.js';
import { duration } from '../shared/format.js';

const PICTURE_MS = 80;
/** @type {Record<string, string>} */
const KINDS = {
  browser: 'Session',
  paused_test: 'Paused test',
  test: 'Running test',
  automated: 'Task',
  dev: 'Guided task',
};

/** @typedef {import('../parts.js').Session} Session */
/** @typedef {import('../parts.js').Child} Child */

/** @param {Session} session @returns {string} */
export function titleOf({ name, page }) {
  return name || page?.url || 'A session';
}

/** @param {Session} session @returns {string} */
export function aboutSession({ kind, page, busy, seconds_left: left }) {
  const time = left !== undefined && (busy ? 'working' : `${duration(left * 1000)} left`);
  return [KINDS[kind] ?? 'Hosted session', page?.is_held && 'taken over', time].filter(Boolean).join(' · ');
}

/** @param {import('../parts.js').Context} context @param {Session} first @returns {import('../parts.js').View} */
export function sessionDetail(context, first) {
  const {
    id,
    process: { id: process },
  } = first;
  const [picture, queue] = [livePicture(context, first, PICTURE_MS), inputQueue(context, first)];
  const state = {
    isChecking: false,
    picked: '',
    choice: /** @type {{ at: import('../screen.js').Point, options: string[] } | null} */ (null),
  };
  const change = (/** @type {Partial<typeof state>} */ changes) => {
    Object.assign(state, changes);
    context.draw();
  };
  const handlers = controls(queue, (at, options) => change({ choice: { at, options } }));
  /** @param {string} line @param {unknown} [body] */
  const call = async (line, body) => {
    await queue.drained();
    return api(line, { process }, body).finally(context.sessions.refresh);
  };
  const hold = (/** @type {boolean} */ held) => call(`POST /api/sessions/${id}/hold`, { held });

  const focusPage = () =>
    Object.assign(/** @type {HTMLElement} */ (document.querySelector('.session .screen')), { tabIndex: 0 }).focus();

  /** @param {Record<string, string>} fields */
  const save = async ({ name }) => {
    await hold(false);
    const { replay, path, notes } = await call(`POST /api/sessions/${id}/save`, { name });
    go(href(['runs', replay.execution_id]));
    return [`Saved ${path}.`, ...notes].join('\n');
  };

  /** @param {Session} session @returns {Record<string, any>} */
  const screenProps = ({ page, locator }) => {
    const pick = (/** @type {MouseEvent} */ event) => {
      const at = pointOf(event);
      context.attempt(async () =>
        change({ picked: (await api(`GET /api/sessions/${id}/selector`, { process, ...at })).selector }),
      );
    };
    const check = (/** @type {MouseEvent} */ event) => {
      queue.push({ action: 'check', at: pointOf(event) });
      change({ isChecking: false });
    };
    if (locator) return { class: 'picking', onclick: pick };
    if (!page?.is_held) return {};
    return {
      class: state.isChecking ? 'held picking' : 'held',
      tabindex: 0,
      role: 'application',
      'aria-label': 'The page',
      ...(state.isChecking ? { onclick: check } : handlers),
    };
  };

  /** @param {Session} session @returns {Child} */
  const questions = ({ kind, state: phase, question, locator, page }) => {
    const answer = async (/** @type {Record<string, string>} */ { message }, /** @type {HTMLFormElement} */ box) => {
      box.reset();
      if (page?.is_held) await hold(false);
      await call(`POST /api/sessions/${id}/interact`, { action: 'respond', message });
    };
    const submit = (/** @type {Record<string, string>} */ { selector }) =>
      call(`POST /api/execution/${id}/submit-selector`, { selector }).then(() => go(href(['runs', id])));
    const { choice } = state;
    const select = (/** @type {string} */ option) => () => {
      queue.push({ action: 'select', at: choice?.at, option });
      change({ choice: null });
    };
    const closeDialog = (/** @type {boolean} */ accept) => async () => {
      await hold(true);
      queue.push({
        action: 'dialog',
        accept,
        text: /** @type {HTMLInputElement | null} */ (document.querySelector('[name=reply]'))?.value,
      });
    };
    return [
      (question || phase === 'idle' || phase === 'paused') &&
        form(
          context,
          'form.question.notice',
          answer,
          h('p', null, question ?? 'It is waiting for its next steps.'),
          input('message', 'Your answer, as steps in plain English'),
          h('button.primary', null, 'Answer'),
        ),
      locator &&
        form(
          context,
          'form.question.notice',
          submit,
          h(
            'p',
            null,
            'Click this in the picture: ',
            h('b', null, locator.description),
            locator.context && ` (${locator.context})`,
          ),
          locator.rejected && h('p.error', null, locator.rejected),
          input('selector', 'Selector', { value: state.picked }),
          h('button.primary', null, 'Use this element'),
        ),
      page &&
        page.dialog !== null &&
        kind !== 'test' &&
        h(
          'div.question.notice',
          { key: 'dialog' },
          h('p', null, `The page asks: ${page.dialog}`),
          input('reply', 'Text, for a prompt', { required: false }),
          h(
            'div.row',
            null,
            action(context, 'Accept', closeDialog(true)),
            action(context, 'Dismiss', closeDialog(false)),
          ),
        ),
      choice &&
        h(
          'div.question.notice',
          { key: 'choice', role: 'group', 'aria-label': 'Options' },
          h('p', null, 'Choose an option'),
          h(
            'div.row',
            null,
            choice.options.map((option) => h('button', { onclick: select(option) }, option)),
          ),
        ),
    ];
  };

  /** @param {Session} session @returns {Child} */
  const actions = ({ kind, page }) => {
    const end = () =>
      kind === 'browser'
        ? call(`DELETE /api/sessions/${id}`)
        : call(`POST /api/sessions/${id}/interact`, { action: 'close' });
    const isTest = kind === 'test' || kind === 'paused_test';
    return [
      isTest && h('a.button', { href: href(['runs', id]) }, 'Its run'),
      kind === 'paused_test' &&
        action(context, 'Continue', () =>
          call(`POST /api/execution/${id}/continue`).then(() => go(href(['runs', id]))),
        ),
      !isTest && action(context, 'End session', () => end().then(() => go(href(['sessions'])))),
      page?.is_held &&
        h(
          'button',
          { 'aria-pressed': state.isChecking, onclick: () => change({ isChecking: !state.isChecking }) },
          'Check text',
        ),
      page &&
        kind !== 'test' &&
        action(
          context,
          page.is_held ? 'Hand back' : 'Take over',
          () => hold(!page.is_held).then(() => page.is_held || focusPage()),
          { key: 'hold', class: 'primary' },
        ),
    ];
  };

  return {
    render() {
      const session = context.sessions.data?.all.find((each) => each.id === id) ?? first;
      const { page, kind } = session;
      const visit = async (/** @type {Record<string, string>} */ { url }) => queue.push({ action: 'navigate', url });
      const advice = state.isChecking
        ? 'Click the text that the test should check.'
        : "Your mouse and keyboard act on the page, and an agent's steps wait. Shift+Escape frees the keyboard.";
      return h(
        'div.sheet',
        null,
        h(
          'header.row.heading',
          null,
          h('a', { href: href(['sessions']), 'aria-label': 'All sessions' }, '←'),
          h('h2.clip', null, titleOf(session)),
          h('span.dim.grow', null, `${aboutSession(session)} · ${processName(session.process)}`),
          actions(session),
        ),
        h(
          'div.session',
          null,
          page
            ? h(
                'div.window',
                null,
                form(
                  context,
                  'form',
                  visit,
                  input('url', 'Address', { class: 'address', value: page.url, readonly: !page.is_held }),
                ),
                picture(screenProps(session)),
              )
            : h('p.dim', null, 'There is no live picture. Only Chromium on this machine has one.'),
          h(
            'aside',
            null,
            questions(session),
            page?.is_held && h('p.dim', null, advice),
            page &&
              h(
                'section.panel',
                { 'aria-label': 'Steps' },
                h('h3', null, 'Steps'),
                page.steps.length
                  ? h(
                      'ol',
                      null,
                      page.steps.map(({ description, by_person: isYours }) =>
                        h('li', null, description, isYours && h('span.badge', null, 'by hand')),
                      ),
                    )
                  : h('p.dim', null, 'None yet.'),
              ),
            kind === 'browser' &&
              form(context, 'form.row', save, input('name', 'Name of the test'), h('button', null, 'Save as test')),
          ),
        ),
      );
    },
  };
}
