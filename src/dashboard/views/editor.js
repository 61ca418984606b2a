// A test's text, with its mistakes at their lines. A file that has changed on disk meanwhile is never overwritten unasked.
import { api, resource } from '../api.js';
import { action, every, loaded } from '../parts.js';
import { go, href } from '../place.js';
import { h } from '../shared/dom.js';
import { start } from './run.js';

/** @typedef {{ line: number, column: number, severity: string, message: string, fix?: string }} Problem */

const DISK_MS = 2000;
/** Unsaved text by case, with the version that it began from. It outlasts the view. @type {Map<string, { text: string, version: string }>} */
const drafts = new Map();

addEventListener('beforeunload', (event) => drafts.size && event.preventDefault());

/** @param {string} text @returns {string} As a text area holds it. */
const plain = (text) => text.replace(/\r\n?/g, '\n');

/** @param {import('../parts.js').Context} context @param {string} id @param {() => unknown} onChanged @returns {import('../parts.js').View} */
export function editor(context, id, onChanged) {
  let [area, checked, saves] = [
    /** @type {HTMLTextAreaElement | null} */ (null),
    /** @type {string | null} */ (null),
    0,
  ];
  /** @type {ReturnType<typeof resource<{ name: string, project_id: string, relative_path: string, dsl_content: string, version: string }>>} */
  const file = resource(
    async () => {
      const [before, read] = [saves, await api(`GET /api/cases/${id}`)];
      return before === saves ? read : file.data;
    },
    () => check(),
  );
  const text = () => drafts.get(id)?.text ?? plain(file.data?.dsl_content ?? '');
  /** @type {ReturnType<typeof resource<Problem[]>>} */
  const problems = resource(async () => {
    if (checked === null) return [];
    const verdict = await api('POST /api/cases/validate-dsl', {}, { case_id: id, dsl_content: checked });
    return [...verdict.error_details, ...verdict.warning_details];
  }, context.draw);
  const check = () => {
    if (file.data && checked !== (checked = text())) problems.refresh();
    context.draw();
  };
  every(context, DISK_MS, file.refresh);

  const edit = (/** @type {any} */ { target: { value } }) => {
    const { dsl_content: saved = '', version = '' } = file.data ?? {};
    if (value === plain(saved)) drafts.delete(id);
    else drafts.set(id, { version, ...drafts.get(id), text: value });
    check();
  };
  /** @param {string} [version] */
  const save = async (version = drafts.get(id)?.version) => {
    if (!drafts.has(id)) return;
    const sent = text();
    const content = file.data?.dsl_content.includes('\r\n') ? sent.replaceAll('\n', '\r\n') : sent;
    const saved = await api(`PUT /api/cases/${id}`, {}, { dsl_content: content, version }).finally(file.refresh);
    [file.data, saves] = [saved, saves + 1];
    if (text() === sent) drafts.delete(id);
    else drafts.set(id, { text: text(), version: saved.version });
    onChanged();
  };
  const saveAnew = async () => {
    const made = await api(
      `POST /api/cases/project/${file.data?.project_id}`,
      {},
      { name: file.data?.name, dsl_content: text() },
    );
    drafts.delete(id);
    onChanged();
    go(href(['tests', made.id]));
  };
  const remove = async () => {
    if (!confirm(`Delete ${file.data?.relative_path}?`)) return;
    await api(`DELETE /api/cases/${id}`);
    drafts.delete(id);
    onChanged();
    go(href(['tests']));
  };
  const jump =
    (/** @type {Problem} */ { line, column }) =>
    () => {
      const at = text()
        .split('\n')
        .slice(0, Math.max(line - 1, 0))
        .reduce((length, each) => length + each.length + 1, Math.max(column - 1, 0));
      area?.focus();
      area?.setSelectionRange(at, at);
      document.querySelector(`.gutter :nth-child(${line})`)?.scrollIntoView({ block: 'nearest' });
    };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== 's' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    context.attempt(() => save());
  };

  return {
    hear: (event) => ['file_change', 'resync'].includes(event.type) && file.refresh(),
    render: () =>
      loaded(file, ({ name, relative_path: path, version }) => {
        const [draft, found, lines] = [drafts.get(id), problems.data ?? [], text().split('\n')];
        const atLine = new Map(found.toReversed().map((problem) => [problem.line, problem]));
        return h(
          'div.editor',
          null,
          h(
            'header.bar.row.heading',
            null,
            h('h2', null, name),
            h('span.dim.grow', null, path, draft && h('span.badge.warn', null, 'not saved')),
            action(context, 'Delete', remove, { class: 'plain' }),
            action(context, 'Save', () => save(), { disabled: !draft, title: 'Ctrl+S' }),
            action(context, draft ? 'Save and run' : 'Run', () => save().then(() => start({ tests: [path] })), {
              key: 'run',
              class: 'primary',
            }),
          ),
          file.error &&
            h(
              'div.notice.row',
              { key: 'gone' },
              h('span.grow', null, `${path} cannot be read; it may have been moved or deleted.`),
              draft && action(context, 'Save as a new test', saveAnew),
            ),
          draft &&
            draft.version !== version &&
            h(
              'div.notice.row',
              { role: 'alert' },
              h('span.grow', null, 'The file has changed on disk since you began to edit it.'),
              action(context, 'Drop my changes', async () => {
                drafts.delete(id);
                check();
              }),
              action(context, 'Overwrite it', () => save(version)),
            ),
          h(
            'div.code',
            null,
            h(
              'div.gutter',
              { 'aria-hidden': true },
              lines.map((_, index) =>
                h(
                  'div',
                  { key: index, class: atLine.get(index + 1)?.severity, title: atLine.get(index + 1)?.message },
                  index + 1,
                ),
              ),
            ),
            h('textarea', {
              'aria-label': "The test's text",
              spellcheck: 'false',
              wrap: 'off',
              rows: lines.length + 2,
              value: text(),
              oninput: edit,
              onkeydown,
              ref: (/** @type {any} */ made) => {
                area = made;
              },
            }),
          ),
          h(
            'div.problems',
            { role: 'group', 'aria-label': 'Problems' },
            found.map((problem) =>
              h(
                'button.step',
                { onclick: jump(problem) },
                h('span.number', { class: problem.severity === 'error' ? 'error' : 'warn' }, `Line ${problem.line}`),
                h('span.name', null, [problem.message, problem.fix].filter(Boolean).join('; ')),
              ),
            ),
            found.length === 0 && !file.error && h('p.dim', null, problems.error || 'No problems.'),
          ),
        );
      }),
  };
}
