// Runs among the page's own scripts, where a framework's marks and listeners can be seen.

/**
 * Whether a server-rendered control is still waiting for its script.
 * @param {Point | null} point Where it will be clicked, or null for the focused field.
 * @param {((target: EventTarget) => Record<string, unknown[]>) | undefined} listenersOf The DevTools console's helper.
 * @returns {boolean}
 */
function isDehydrated(point, listenersOf) {
  const element = point ? document.elementFromPoint(point.x, point.y) : document.activeElement;
  if (!element || element.shadowRoot) return false;
  /** @type {EventTarget[]} */
  const path = [document, window];
  for (let each = /** @type {Element | null} */ (element); each; each = each.parentElement) path.push(each);
  /** @param {string} prefix */
  const isMarked = (prefix) =>
    path.some((target) => target !== window && Object.keys(target).some((key) => key.startsWith(prefix)));

  if (element.closest('astro-island[ssr][client=load], astro-island[ssr][client=idle], [ngh], [data-server-rendered]'))
    return true;
  if (
    ['__NEXT_DATA__', '__next_f', '__remixContext', '__reactRouterContext', '___gatsby'].some((name) => name in window)
  )
    return !isMarked('__reactFiber');
  if (element.closest('#__nuxt')) return !isMarked('__vue');

  // A button that submits nothing, and that nothing listens to, does nothing yet.
  const button = point && element.closest('button, [role=button], input[type=button], input[type=submit]');
  if (
    !button ||
    !listenersOf ||
    button.matches('a[href], label, summary, [popovertarget], [commandfor], [formaction], [type=reset]')
  )
    return false;
  const form =
    button instanceof HTMLButtonElement || button instanceof HTMLInputElement
      ? button.type === 'submit' && button.form
      : null;
  if (form && form.matches('[action], [method]')) return false;
  return !path.some((target) =>
    Object.keys(listenersOf(target)).some((type) => /click|mouse|pointer|submit|contextmenu/.test(type)),
  );
}
