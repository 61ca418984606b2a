// The page's controls, for an agent that is asked to pick one.

const MAX_INVENTORY = 300;

/** How likely the element is to be what a step is after. @param {Element} element @param {string} role @param {string} text @returns {number} */
function priorityOf(element, role, text) {
  const scores = /** @type {[unknown, number][]} */ ([
    [element.hasAttribute('data-testid'), 20],
    [element.id, 15],
    [CLICKABLE_ROLES.has(role), 12],
    [element.matches('button, a, input'), 10],
    [/\b(save|submit|send|add|create|continue|confirm|search|log ?in|sign)\b/i.test(text), 10],
    [element.hasAttribute('href'), 8],
    [text && text.length < 30, 3],
  ]);
  return scores.reduce((sum, [applies, points]) => sum + (applies ? points : 0), 0);
}

/** @returns {object} */
function inventory() {
  const controls = descendants(document).filter((element) => {
    const parent = parentOf(element);
    const inPointer = parent !== null && getComputedStyle(parent).cursor === 'pointer';
    return isOperable(element, roleOf(element), getComputedStyle(element), inPointer) && isReachable(element);
  });
  const ranked = controls
    .map((element) => {
      const role = roleOf(element);
      const name = nameOf(element, role) || (FIELD_ROLES.has(role) ? '' : visibleText(element));
      const text = name.length <= 100 ? name : '';
      return { element, role, text, priority: priorityOf(element, role, text) };
    })
    .sort((a, b) => b.priority - a.priority)
    .slice(0, MAX_INVENTORY);
  const elements = ranked.map(({ element, role, text, priority }, index) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const { color, backgroundColor, fontSize, fontWeight } = getComputedStyle(element);
    const attributes = ['type', 'id', 'class', 'aria-label', 'data-testid', 'placeholder', 'href', 'name'];
    return {
      index,
      tag: element.localName,
      text,
      aria_role: role,
      visible: true,
      priority,
      ...Object.fromEntries(attributes.map((name) => [name.replace('-', '_'), element.getAttribute(name)])),
      selector: index < 30 ? selectorFor(element) : undefined,
      style: { color, backgroundColor, fontSize, fontWeight },
      position: { x, y, width, height },
    };
  });
  return { url: location.href, title: document.title, viewport: { width: innerWidth, height: innerHeight }, elements };
}
