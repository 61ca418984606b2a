// Describes elements, and changes the page to match. Text is only ever set as text.

/** @typedef {{ tag: string, props: Record<string, any>, children: Child[] }} Shape */
/** @typedef {Shape | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | { [index: number]: Child, length: number }} Child */

const SVG_TAGS = new Set(['svg', 'path', 'line', 'rect', 'circle', 'text', 'title']);
/** These are the user's to change, so they are set only when the description changes. */
const LIVE_PROPS = new Set(['value', 'checked']);
/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();

/**
 * @param {string} name A tag, with any classes after dots.
 * @param {Record<string, any> | null} [props] Attributes, `on…` handlers, `style`, `key`, and `ref`, which is called once the element is in the page.
 * @param {Child[]} children @returns {Shape}
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split('.');
  return { tag, props: { ...props, class: [...classes, props?.class].filter(Boolean).join(' ') || null }, children };
}

/** @param {any} element @param {Record<string, any>} old @param {Record<string, any>} props */
function setProps(element, old, props) {
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (value === old[name] || name === 'key' || name === 'ref') continue;
    if (name === 'style') Object.assign(element.style, value);
    else if (name.startsWith('on') || LIVE_PROPS.has(name)) element[name] = value ?? null;
    else if (value === null || value === undefined || (value === false && !name.startsWith('aria-')))
      element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith('aria-') ? '' : value);
  }
}

/** Elements that stay keep their focus, scroll position and text. @param {Element} parent @param {Child[]} children */
export function patch(parent, children) {
  /** @param {Shape | undefined} shape */
  const kindOf = (shape) => (shape ? `${shape.tag} ${shape.props.key ?? shape.props.class?.split(' ')[0] ?? ''}` : '');
  const wanted = /** @type {Leaf[]} */ (/** @type {unknown[]} */ (children).flat(Infinity))
    .filter((child) => child || child === 0)
    .map((child) => (child && typeof child === 'object' ? child : String(child)));
  const spare = Map.groupBy([...parent.childNodes], (node) =>
    node instanceof Text || shapes.has(node) ? kindOf(shapes.get(node)) : 'foreign',
  );
  const nodes = wanted.map((child) => spare.get(kindOf(typeof child === 'string' ? undefined : child))?.shift());
  for (const unused of [...spare.values()].flat()) unused.remove();

  let next = parent.firstChild;
  wanted.forEach((child, index) => {
    /** @param {string} tag */
    const create = (tag) =>
      SVG_TAGS.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
    const node = nodes[index] ?? (typeof child === 'string' ? new Text() : create(child.tag));
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child === 'string') {
      if (node.nodeValue !== child) node.nodeValue = child;
      return;
    }
    const old = shapes.get(node);
    shapes.set(node, child);
    // A select needs its options before its value.
    patch(/** @type {Element} */ (node), child.children);
    setProps(node, old?.props ?? {}, child.props);
    if (!old) child.props.ref?.(node);
  });
}

/** Lets the arrow keys move among the `item`s inside an element, and chooses the one they reach. @param {string} item @returns {(event: KeyboardEvent) => void} */
export function arrowKeys(item) {
  return (event) => {
    const all = /** @type {HTMLElement[]} */ ([.../** @type {Element} */ (event.currentTarget).querySelectorAll(item)]);
    const here = all.findIndex((each) => each === document.activeElement);
    const next = all[{ ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: all.length - 1 }[event.key] ?? -1];
    if (!next || here < 0) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
}
