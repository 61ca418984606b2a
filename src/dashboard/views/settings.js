// The settings, each saved by itself. A secret can be written, and never read.
import { api, resource } from '../api.js';
import { empty, loaded, search } from '../parts.js';
import { place } from '../place.js';
import { h } from '../shared/dom.js';

/** @typedef {{ key: string, help: string, default: unknown, value: any, is_secret: boolean, needs_restart: boolean, awaits_restart: boolean }} Field */

/** @param {Field} field @param {HTMLInputElement} input @returns {unknown} */
function valueOf({ default: usual }, { value, checked }) {
  if (typeof usual === 'boolean') return checked;
  if (typeof usual === 'number') return value.trim() === '' || Number.isNaN(Number(value)) ? value : Number(value);
  return Array.isArray(usual)
    ? value
        .split('\n')
        .map((item) => item.trim())
        .filter(Boolean)
    : value;
}

/** @param {import('../parts.js').Context} context @param {string | undefined} process @returns {import('../parts.js').View} */
export function settingsView(context, process) {
  /** @type {ReturnType<typeof resource<Field[]>>} */
  const fields = resource(() => api('GET /api/config/fields', { process }), context.draw);
  /** What became of the last change to each. @type {Map<string, { error?: string }>} */
  const outcomes = new Map();
  /** @param {string} key @param {unknown} value */
  const save = (key, value) =>
    api(`PUT /api/config/${key}`, { process }, { value })
      .then(
        (all) => {
          fields.data = all;
          outcomes.set(key, {});
        },
        ({ message }) => outcomes.set(key, { error: message }),
      )
      .finally(context.draw);

  /** @param {Field} field @returns {import('../parts.js').Child} */
  const control = (field) => {
    const { key, value, is_secret: isSecret } = field;
    const onchange = async (/** @type {any} */ { target }) => {
      await save(key, valueOf(field, target));
      if (isSecret) target.value = '';
      if (typeof value === 'boolean' && outcomes.get(key)?.error) target.checked = value;
    };
    const props = { id: key, onchange, 'aria-invalid': Boolean(outcomes.get(key)?.error) };
    if (typeof value === 'boolean') return [h('input', { ...props, type: 'checkbox', checked: value }), h('span.grow')];
    if (Array.isArray(value))
      return h('textarea.grow', {
        ...props,
        rows: Math.max(value.length, 1),
        placeholder: 'One on each line',
        value: value.join('\n'),
      });
    return h('input.grow', {
      ...props,
      ...(isSecret
        ? { type: 'password', autocomplete: 'new-password', placeholder: value ? 'Set, and hidden' : 'Not set' }
        : { value: String(value) }),
    });
  };

  /** @param {Field} field @returns {import('../parts.js').Child} */
  const row = (field) => {
    const { key, help, value, default: usual, needs_restart: needsRestart, awaits_restart: awaitsRestart } = field;
    const outcome = outcomes.get(key);
    return h(
      'div.field',
      { key },
      h(
        'div',
        null,
        h('label', { for: key }, h('code', null, key)),
        needsRestart &&
          h(
            'span.badge',
            { class: awaitsRestart ? 'warn' : 'dim' },
            awaitsRestart ? 'restart to apply' : 'read at start',
          ),
        h('p.dim', null, help),
      ),
      h(
        'div',
        null,
        h(
          'div.row',
          null,
          control(field),
          JSON.stringify(value) !== JSON.stringify(usual) &&
            h('button.plain', { 'aria-label': `Reset ${key}`, onclick: () => save(key, null) }, 'Reset'),
        ),
        outcome &&
          h(
            'p',
            { class: outcome.error ? 'error' : 'success', role: 'status' },
            outcome.error ?? (awaitsRestart ? 'Saved.' : 'Saved and applied.'),
          ),
      ),
    );
  };

  return {
    hear: (event) => ['config-updated', 'resync'].includes(event.type) && fields.refresh(),
    render: () => [
      h(
        'div.bar.row',
        { key: 'filters' },
        search('Search settings'),
        h('span.dim', null, 'Changes go to rehearse.toml. Secrets and the addresses of services go to a private file.'),
      ),
      loaded(fields, (all) => {
        const found = all.filter(({ key, help }) =>
          `${key} ${help}`.toLowerCase().includes((place().query.search ?? '').toLowerCase()),
        );
        const sections = [...Map.groupBy(found, ({ key }) => (key.includes('.') ? key.split('.')[0] : 'project'))];
        if (!found.length)
          return empty('No setting matches', 'Suites, hooks and plugins are edited in rehearse.toml itself.');
        return h(
          'div.sheet.narrow',
          null,
          sections.map(([name, own]) => h('section.card', { key: name }, h('h2.section', null, name), own.map(row))),
        );
      }),
    ],
  };
}
