// The page as lines of text: everything readable, and a ref on everything operable.

/** Roles that add nothing to their content. */
const UNSPOKEN = words(
  'generic paragraph strong emphasis code time mark insertion deletion subscript superscript rowgroup term definition caption separator blockquote document',
);
const CELL_ROLES = words('cell gridcell columnheader rowheader');
const MAX_OPTIONS = 25;
/** No option begins past this much of a list. */
const MAX_OPTIONS_CHARS = 300;
/** Ends a run of inline text. */
const BREAK = '\n';

/** @param {Element} element @param {string} role @param {CSSStyleDeclaration} style @param {boolean} inPointer @returns {boolean} */
function isOperable(element, role, style, inPointer) {
  if (isControlRole(role) || element.localName === 'summary') return true;
  if (element.localName === 'label' || element === document.body) return false;
  return (
    (style.cursor === 'pointer' && !inPointer) ||
    element.hasAttribute('onclick') ||
    element.getAttribute('draggable') === 'true'
  );
}

/** @param {Element} element @param {string} role @returns {string[]} */
function marksOf(element, role) {
  if (role === 'heading') return [`level=${stateOf(element, 'level') ?? 2}`];
  if (!isControlRole(role) && element.localName !== 'summary') return [];
  const marks = ['checked', 'disabled', 'expanded', 'pressed', 'selected'].flatMap((state) => {
    const value = stateOf(element, state);
    return value === 'true' ? [state] : value === 'mixed' ? [`${state}=mixed`] : [];
  });
  if (element.matches('[aria-invalid=true], :user-invalid')) marks.push('invalid');
  if (element instanceof HTMLInputElement && (element.type === 'file' || PICKED_TYPES.has(element.type)))
    marks.push(`type=${element.type}`);
  return marks;
}

/** What tells one control without a name from the next: its id, or its icon's class. @param {Element} element @returns {string[]} */
function hintOf(element) {
  const icon = [element, ...element.querySelectorAll('[class]')]
    .flatMap((each) => [...each.classList])
    .findLast((name) => /icon-|-icon|^(fa|bi|mdi|ph)-/.test(name));
  const id = element.getAttribute('id');
  return id && isStableIdentifier(id) ? [`#${id}`] : icon ? [`.${icon}`] : [];
}

/** What a native field shows in place of children. @param {Element} element @returns {string[] | null} */
function fieldContent(element) {
  if (element instanceof HTMLSelectElement) {
    const labels = [...element.options].map(({ label }) => tidy(label));
    const shown = labels
      .slice(0, MAX_OPTIONS)
      .filter((_, index) => labels.slice(0, index).join('').length < MAX_OPTIONS_CHARS);
    const more = labels.length > shown.length ? `, and ${labels.length - shown.length} more` : '';
    return [
      `${[...element.selectedOptions].map(({ label }) => label).join(', ')} (options: ${shown.join(', ')}${more})`,
    ];
  }
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement)
    return [`${element.value} of ${element.max}`];
  if (!(element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)) return null;
  const problem = element.matches(':user-invalid') ? ` (${element.validationMessage})` : '';
  if (element instanceof HTMLInputElement && NOT_TYPED.has(element.type))
    return [[...(element.files ?? [])].map(({ name }) => name).join(', ') + problem];
  const value = fieldValue(element) ?? '';
  return [(value && isPassword(element) ? '***' : value) + problem];
}

/**
 * Adds what `element` shows to `out`.
 * @param {Element} element @param {(Outline | string)[]} out
 * @param {{ pointer: boolean, spoken: string, refs: Ref[] }} around Whether the cursor is already a pointer, a name that
 *   already says this text, and the refs so far.
 */
function outline(element, out, around) {
  const style = getComputedStyle(element);
  const isStyledAway =
    style.display === 'none' &&
    element instanceof HTMLInputElement &&
    (element.type === 'file' || isReachable(element));
  if (hidesContent(element, style) && !isStyledAway) return;
  const shown = style.visibility === 'visible';
  let role = shown ? roleOf(element) : '';
  const operable = shown && isOperable(element, role, style, around.pointer);
  if (UNSPOKEN.has(role)) role = '';
  if (operable && !role) role = 'clickable';
  if (shown && isFrame(element)) role = 'iframe';

  if (
    shown &&
    element.localName.includes('-') &&
    !element.shadowRoot &&
    !element.hasChildNodes() &&
    element.matches(':defined') &&
    element.getBoundingClientRect().height > 0
  ) {
    out.push(BREAK, `(<${element.localName}> may have a closed shadow root, which cannot be reached)`, BREAK);
  }

  const isStructure = CELL_ROLES.has(role) || role === 'row';
  const name = role && !isStructure ? nameOf(element, role) : '';
  if (role === 'img' && !name && !operable) role = '';
  /** @type {Outline | null} */
  const node = role ? { role, name, marks: marksOf(element, role), children: [] } : null;
  const into = node?.children ?? out;
  if (node) out.push(node);
  if (node && (operable || role === 'iframe')) {
    const id = refs.idOf(element);
    node.marks.push(...(name || element.textContent?.trim() ? [] : hintOf(element)), `e${id}`);
    around.refs.push([id, role, name]);
  }
  if (node && role === 'iframe') {
    node.frame = handles.idOf(element);
    return;
  }
  const content = fieldContent(element);
  if (content) {
    if (node) into.push(...content);
    return;
  }

  const control = element instanceof HTMLLabelElement && element.control;
  const spoken = control && isReachable(control) ? nameOf(control) : around.spoken;
  const inside = { pointer: around.pointer || operable || style.cursor === 'pointer', spoken, refs: around.refs };
  const isBlock = !node && (!isInline(style) || element.localName === 'br');
  if (isBlock) into.push(BREAK);
  for (const child of renderedChildren(element)) {
    if (child instanceof Element) outline(child, into, inside);
    else if (shown && child instanceof Text && !(spoken && spoken.includes(tidy(child.data))))
      into.push(child.data.replaceAll(BREAK, ' '));
  }
  if (isBlock) into.push(BREAK);
}

/** Joins runs of text, and drops text that only repeats `name`. @param {(Outline | string)[]} children @param {string} name @returns {(Outline | string)[]} */
function condensed(children, name) {
  /** @type {(Outline | string)[]} */
  const result = [];
  let run = '';
  for (const child of [...children, BREAK]) {
    if (typeof child === 'string' && child !== BREAK) {
      run += child;
      continue;
    }
    const text = run && tidy(run);
    if (text && !name.includes(text)) result.push(text);
    run = '';
    if (typeof child === 'string') continue;
    child.children = condensed(child.children, NAMED_BY_CONTENT.has(child.role) ? child.name : '');
    const isEmpty =
      !child.children.length &&
      !child.marks.length &&
      (!child.name || (child.role === 'img' && name.includes(child.name)));
    const [only] = child.children;
    const isWrapper =
      child.role === 'clickable' && child.children.length === 1 && typeof only !== 'string' && isControlRole(only.role);
    if (isWrapper) result.push(only);
    else if (!isEmpty || CELL_ROLES.has(child.role)) result.push(child);
  }
  return result;
}

/** @param {Outline} node @returns {string} */
function heading({ role, name, marks }) {
  return role + (name && ` ${quote(name)}`) + marks.map((mark) => ` [${mark}]`).join('');
}

/** The node on one line, if it is simple enough for that. @param {Outline | string} node @returns {string | null} */
function oneLine(node) {
  if (typeof node === 'string') return node;
  if (node.frame !== undefined) return null;
  const isCell = CELL_ROLES.has(node.role);
  const mayHoldControls = isCell || node.role === 'row' || node.role === 'listitem';
  if (!mayHoldControls && node.children.some((child) => typeof child !== 'string')) return null;
  if (node.children.length > (node.role === 'row' ? 40 : 6)) return null;
  const parts = node.children.map(oneLine);
  if (parts.includes(null)) return null;
  const content = parts.join(node.role === 'row' ? ' | ' : ' ');
  return isCell && !node.marks.length ? content : heading(node) + (content && `: ${content}`);
}

/** @param {(Outline | string)[]} nodes @param {number} depth @param {Line[]} lines @returns {Line[]} */
function toLines(nodes, depth, lines) {
  for (const node of nodes) {
    if (typeof node === 'string') {
      lines.push([depth, `text: ${node}`, null]);
      continue;
    }
    const line = oneLine(node);
    if (line !== '') lines.push([depth, line ?? heading(node), node.frame ?? null]);
    if (line === null) toLines(node.children, depth + 1, lines);
  }
  return lines;
}

/** @param {Element | undefined} root @param {{ next_ref: number }} args @returns {Verdict} */
function snapshot(root, { next_ref: next }) {
  refs.next = Math.max(refs.next, next);
  /** @type {(Outline | string)[]} */
  const nodes = [];
  const start = root ?? document.body ?? document.documentElement;
  /** @type {Ref[]} */
  const shown = [];
  if (start) outline(start, nodes, { pointer: false, spoken: '', refs: shown });
  return {
    ok: {
      url: location.href,
      title: tidy(document.title),
      lines: toLines(condensed(nodes, ''), 0, []),
      refs: shown,
      next_ref: refs.next,
    },
  };
}
