// The list of objects. Only the rows in sight exist, so its length does not matter.

const ROW_PIXELS = 68;
const SPARE_ROWS = 4;

// By position. A row's element is kept, so that a click that began on it survives a redrawing.
const rowNodes = new Map();

function rowContent(item) {
  const score = item.confirmed
    ? html('span', { class: 'confirmed', title: 'confirmed' }, '✓')
    : html('span', { class: 'score', style: `--share: ${100 * item.score}%` }, item.score.toFixed(2));
  return [
    html('div', { class: 'photo' }, photoOf(item)),
    html(
      'div',
      { class: 'words' },
      html(
        'div',
        { class: 'line' },
        swatch(colourOfName(item.name)),
        html(
          'span',
          { class: 'name' },
          html('b', {}, item.name),
          item.foundAs ? html('span', { class: 'faint' }, ` or ${item.foundAs}`) : null,
        ),
      ),
      html('div', { class: 'size faint' }, sizeText(item.box)),
    ),
    score,
  ];
}

function newRow(position) {
  const item = () => inventory.listed[position];
  const row = html('div', {
    class: 'row',
    role: 'option',
    style: `top: ${position * ROW_PIXELS}px; height: ${ROW_PIXELS}px`,
    onclick: (event) => clickObject(item(), event),
    onpointerenter: () => hover(item()),
    onpointerleave: () => hover(null),
  });
  byId('rows').insertBefore(row, rowNodes.get(position + 1) ?? null);
  return row;
}

function drawList() {
  const { listed, selection } = inventory;
  byId('rows').style.height = `${listed.length * ROW_PIXELS}px`;
  const { scrollTop, clientHeight } = byId('scroller'),
    first = Math.max(0, Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS),
    end = Math.min(listed.length, Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + SPARE_ROWS);
  for (const [position, row] of rowNodes) {
    if (position >= first && position < end) continue;
    row.remove();
    rowNodes.delete(position);
  }
  for (let position = end - 1; position >= first; position--) {
    const item = listed[position],
      row = rowNodes.get(position) ?? newRow(position);
    if (row.item !== item) row.replaceChildren(...rowContent(item));
    rowNodes.set(position, Object.assign(row, { item, title: item.name }));
    row.setAttribute('aria-selected', selection.includes(item.key));
  }
  const all = plural(inventory.items.length, 'object');
  byId('count').textContent = listed.length < inventory.items.length ? `${listed.length} of ${all}` : all;
}

const positionOf = (key) => inventory.listed.findIndex((item) => item.key === key);

function scrollToRow(key) {
  const top = positionOf(key) * ROW_PIXELS,
    scroller = byId('scroller');
  if (top >= 0) scroller.scrollTop = clamp(scroller.scrollTop, top + ROW_PIXELS - scroller.clientHeight, top);
}
