// The open pages of every process.
import { api, promptly } from '../api.js';
import { empty, form, input, meter, processName, slot } from '../parts.js';
import { go, href, place } from '../place.js';
import { livePicture } from '../screen.js';
import { h } from '../shared/dom.js';
import { aboutSession, sessionDetail, titleOf } from './session.js';

const THUMBNAIL_MS = 700;

/** @param {import('../parts.js').Processes} known @returns {Promise<import('../parts.js').Sessions>} */
export async function readSessions({ own, processes }) {
  const replies = await Promise.all(
    processes.map(async (process) => {
      const reply = await promptly(api('GET /api/sessions', { process: process.id }).catch(() => null));
      return { process, ...(reply === 'silent' ? { isSilent: true } : reply) };
    }),
  );
  // `rehearse run` has no limit of its own.
  const busy = replies.filter(({ process, used }) => process.command !== 'run' && used);
  const limited = busy.length ? busy : replies.filter(({ process }) => process.id === own);
  const sum = (/** @type {string} */ field) => limited.reduce((total, reply) => total + (reply[field] ?? 0), 0);
  const all = replies.flatMap(({ process, sessions = [], tests = [] }) =>
    [...sessions, ...tests].map((session) => ({ ...session, process })),
  );
  return {
    used: sum('used'),
    max: sum('max'),
    all: all.sort((a, b) => a.id.localeCompare(b.id)),
    silent: replies.filter(({ isSilent }) => isSilent).map(({ process }) => processName(process)),
  };
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
function overview(context) {
  /** @type {Map<string, ReturnType<typeof livePicture>>} */
  let pictures = new Map();
  const open = async (/** @type {Record<string, string>} */ { url }) => {
    const { message } = await api(
      'POST /api/sessions',
      {},
      { url: /^(https?:)?\//.test(url) ? url : `http://${url}` },
    ).catch(async (error) => {
      // The session is open even though its first page is not.
      if (error.status === 409) await api(`DELETE /api/sessions/${error.message.slice(0, 36)}`);
      throw new Error(error.message.replace(/^\S+ is the new session\.\s*/, ''));
    });
    const id = message.slice(0, 36);
    await api(`POST /api/sessions/${id}/hold`, {}, { held: true }).catch(() => {});
    context.sessions.refresh();
    go(href(['sessions', id]));
  };
  const opener = () =>
    form(context, 'form.row', open, input('url', 'Address of your app'), h('button.primary', null, 'Record a test'));
  return {
    render() {
      if (!context.sessions.data) return null;
      const { used, max, all } = context.sessions.data;
      pictures = new Map(
        all.map((session) => [session.id, pictures.get(session.id) ?? livePicture(context, session, THUMBNAIL_MS)]),
      );
      return [
        h(
          'div.bar.row',
          null,
          h('span', null, `${used} of ${max} slots in use`),
          meter((used / max) * 100),
          h('span.grow'),
          all.length > 0 && opener(),
        ),
        all.length === 0 &&
          empty(
            'No page is open',
            'When an agent opens a browser, you can watch it here and take over. Or open a page yourself: what you do on it becomes a test.',
            opener(),
          ),
        all.length > 0 &&
          h(
            'div.sheet.cards',
            null,
            all.map((session) =>
              h(
                'a.card',
                { key: session.id, href: href(['sessions', session.id]) },
                session.page && pictures.get(session.id)?.(),
                h('h3.clip', null, titleOf(session)),
                (session.question || session.locator) &&
                  h('p.notice.clip', null, session.question ?? `Which element is ${session.locator?.description}?`),
                h('p.dim', null, [aboutSession(session), processName(session.process)].join(' · ')),
              ),
            ),
          ),
      ];
    },
  };
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function sessionsView(context) {
  const inner = slot(context);
  return {
    hear: (event) => event.type.startsWith('step_') && context.sessions.refresh(),
    render() {
      const [, id] = place().path;
      const session = context.sessions.data?.all.find((each) => each.id === id);
      if (session) return inner.show(id, (own) => sessionDetail(own, session));
      if (!id) return inner.show('', overview);
      const links = [
        h('a.button', { href: href(['sessions']) }, 'All sessions'),
        h('a.button', { href: href(['runs']) }, 'Runs'),
      ];
      const why = (/** @type {string[]} */ silent) =>
        silent.length
          ? `It has ended, or belongs to a process that does not answer: ${silent.join(', ')}.`
          : 'Its session or test has ended.';
      return inner.show('closed', () => ({
        render: () =>
          context.sessions.data && empty('This page cannot be shown', why(context.sessions.data.silent), links),
      }));
    },
  };
}
