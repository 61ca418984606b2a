// The document as HTML for a reader: an element a line, without scripts, styles, or what forms keep hidden.

const VOID_TAGS = words('area base br col embed hr img input link meta source track wbr');

/** @param {string} text @returns {string} */
function escapeHtml(text) {
  return text.replace(/&/g, '&amp;').replace(/</g, '&lt;').replace(/>/g, '&gt;');
}

/** @param {Element} element @returns {string} */
function startTag(element) {
  const isPrivate =
    element.matches('input[type=hidden], meta:not([name=viewport], [name=description])') || isPassword(element);
  const shown = element
    .getAttributeNames()
    .filter((name) => !/^(style|on.*|nonce|integrity|srcdoc|d|points)$/.test(name))
    .map((name) => {
      const value = element.getAttribute(name) ?? '';
      const isHidden =
        (isPrivate && (name === 'value' || name === 'content')) || /token|secret|csrf|password|api-?key/.test(name);
      const kept = isHidden ? '***' : value.startsWith('data:') ? 'data:' : value;
      return kept ? ` ${name}="${escapeHtml(kept).replace(/"/g, '&quot;')}"` : ` ${name}`;
    });
  return `<${element.localName}${shown.join('')}>`;
}

/** @returns {string} */
function readableHtml() {
  /** @type {string[]} */
  const lines = [];
  /** @param {Node} node @param {number} depth */
  const visit = (node, depth) => {
    const indent = ' '.repeat(Math.min(depth, 40));
    if (node instanceof Text && node.data.trim()) lines.push(indent + escapeHtml(tidy(node.data)));
    if (
      !(node instanceof Element) ||
      ['style', 'noscript'].includes(node.localName) ||
      node.matches('script:not([src])')
    )
      return;
    const [start, end] = [indent + startTag(node), VOID_TAGS.has(node.localName) ? '' : `</${node.localName}>`];
    if (!node.firstElementChild && !node.shadowRoot) {
      lines.push(start + escapeHtml(tidy(ownText(node))) + end);
      return;
    }
    lines.push(start);
    for (const child of [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes]) visit(child, depth + 1);
    lines.push(indent + end);
  };
  visit(withPasswordsSeen(document.documentElement), 0);
  return `${lines.join('\n')}\n`;
}
