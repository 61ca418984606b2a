/** @param {string} selector @returns {HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} selector @param {(fields: FormData) => void} handle */
function onSubmit(selector, handle) {
  const form = /** @type {HTMLFormElement} */ (find(selector));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    handle(new FormData(form));
    form.reset();
  });
}

/** @param {string} name */
function addPlant(name) {
  const [row, water] = [document.createElement('li'), document.createElement('button')];
  water.textContent = 'Water';
  water.addEventListener('click', () => water.replaceWith('was watered today'));
  row.append(`${name} `, water);
  find('ul').append(row);
}

onSubmit('#sign-in', (fields) => {
  const isAccepted = String(fields.get('password')).length >= 8;
  find('[role=alert]').textContent = isAccepted ? '' : 'That password is too short.';
  find('h2').textContent = `Welcome, ${fields.get('user')}`;
  find('#sign-in').hidden = isAccepted;
  find('main').hidden = !isAccepted;
});
onSubmit('#add', (fields) => addPlant(String(fields.get('plant'))));
['Fern', 'Basil', 'Cactus'].forEach(addPlant);
