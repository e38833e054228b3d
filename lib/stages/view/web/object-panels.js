// Draws the inventory's 3D view and its right-hand panel: the summary, or the selected objects' card.

const MOST_COUNTS = 18;
// More outlines than this are a tangle, so then the names stand alone and the pointer brings out a box.
const MOST_OUTLINES = 24;
const MOST_LISTED_CORRECTIONS = 100;
const MEASURES = ['x', 'y', 'z', 'length', 'width', 'height', 'yaw'];
const MISFITS = {
  'no object': 'No such object is found now.',
  'no points': 'Nothing was scanned there, so it is not applied.',
};
const HINTS = {
  null: 'Drag to rotate · right-drag to pan · scroll to zoom · click an object',
  adjust: 'Drag a dot to resize · ✥ to move · ↕ to raise · ↻ to turn',
  merge: 'Click the object to merge it with, here or in the list',
  add: 'Click the points of the missed object',
};

const chip = (onclick, ...children) => html('button', { class: 'chip', onclick }, ...children);

// `dragged` stands in for the box of the one selected object.
function drawHighlights(dragged) {
  const items = selectedItems(),
    shape = (item, width, box = item.box) => ({ box, width, colour: colourOfName(item.name) }),
    hovered = inventory.byKey.get(inventory.hovered);
  space?.highlight(
    [
      ...items.map((item) => shape(item, 3, dragged)),
      ...(hovered ? [shape(hovered, 2.5)] : []),
      ...draftShapes(),
    ],
    items.length === 1 && inventory.tool !== 'merge' ? (dragged ?? items[0].box) : null,
  );
}

// Beside a selected object the others have no outlines, but can still be clicked.
function drawObjectsInSpace() {
  const { listed, tool } = inventory,
    items = selectedItems(),
    alone = items.length === 1 && tool !== 'merge',
    named = byId('tags').checked && tool !== 'add' && tool !== 'adjust',
    outlined = !alone && (byId('boxes').checked || listed.length <= MOST_OUTLINES),
    selected = new Set(items);
  byId('boxes').parentElement.hidden = listed.length <= MOST_OUTLINES;
  space?.showBoxes(
    [...new Set([...items, ...listed])].map((item) => ({
      item,
      box: item.box,
      colour: colourOfName(item.name),
      width: outlined && !selected.has(item) ? 1.5 : 0,
      occluded: true,
      tag: named && (selected.has(item) || (!alone && item.name !== UNNAMED)) && item.name,
    })),
  );
  const own = alone ? pointsOf(items[0]) : [];
  space?.cloud.mark(tool === 'add' ? draftPoints() : own, alone ? colourOfName(items[0].name) : DRAFT_COLOUR);
  handles?.show(tool === 'adjust' ? items[0].box : null);
  drawHighlights();
}

function describeCorrection(correction) {
  const { name, found } = correction,
    was = found[0]?.name;
  return {
    confirm: `Confirmed ${name}`,
    rename: `Renamed ${was} to ${name}`,
    move: was === name ? `Adjusted ${name}` : `Adjusted ${was}, now ${name}`,
    merge: `Merged ${found.length} objects into ${name}`,
    delete: `Deleted ${was}`,
    add: `Added ${name}`,
  }[kindOf(correction)];
}

function correctionLine(correction) {
  const text = describeCorrection(correction);
  return html(
    'div',
    { class: 'correction' },
    html(
      'div',
      { class: 'line', title: text },
      html('span', { class: 'name' }, text),
      html('button', { class: 'link', onclick: () => revert([correction]) }, 'revert'),
    ),
    correction.fit !== 'fits' && html('div', { class: 'misfit' }, MISFITS[correction.fit]),
  );
}

// Those that do not fit come first, then the latest.
function drawCorrections() {
  const own = [...corrections.of(state.index)]
      .reverse()
      .sort((a, b) => (a.fit === 'fits') - (b.fit === 'fits')),
    more = corrections.count - Math.min(own.length, MOST_LISTED_CORRECTIONS),
    elsewhere = own.length > MOST_LISTED_CORRECTIONS ? '' : ' in other scenes';
  byId('corrections').replaceChildren(
    ...own.slice(0, MOST_LISTED_CORRECTIONS).map(correctionLine),
    more > 0 ? html('div', { class: 'faint' }, `${more} more${elsewhere}`) : '',
  );
  byId('discard').hidden = own.length === 0;
  byId('how-to-apply').replaceChildren(
    ...(corrections.count > 0
      ? ['Save them, then run ov3d again with ', html('code', {}, `EDITS=${corrections.file}`), '.']
      : ['None yet. Click an object to confirm, rename, adjust, merge or delete it.']),
  );
}

function drawSummary() {
  const { items } = inventory,
    counts = new Map();
  for (const { name } of items) counts.set(name, (counts.get(name) ?? 0) + 1);
  const commonest = [...counts].sort(([a, m], [b, n]) => n - m || a.localeCompare(b)).slice(0, MOST_COUNTS);
  byId('total').textContent = plural(items.length, 'object');
  byId('progress').textContent =
    `${plural(counts.size, 'kind')} · ${items.filter((item) => item.confirmed).length} confirmed`;
  byId('counts').replaceChildren(
    ...commonest.map(([name, count]) => {
      const button = chip(
        () => showOnly(name),
        swatch(colourOfName(name)),
        html('span', { class: 'name' }, name),
        html('b', {}, count),
      );
      return fill(button, { 'aria-pressed': name === inventory.onlyName }, []);
    }),
    counts.size > MOST_COUNTS ? html('span', { class: 'faint' }, `${counts.size - MOST_COUNTS} more`) : '',
  );
  drawCorrections();
}

// The frame that the card shows: the chosen one, if it shows this item.
function cardFrame(item) {
  const frames = framesOf(item);
  return frames.includes(inventory.frame) ? inventory.frame : frames[0];
}

function drawPicture(item, dragged) {
  const frame = cardFrame(item),
    jpeg = item.parts[0]?.photo;
  byId('picture').replaceChildren(
    frame ? closeUp(frame, item, dragged) : jpeg ? html('img', { src: jpegOf({ jpeg }), alt: '' }) : '',
  );
}

function drawViews(item) {
  const choose = (frame) => {
    inventory.frame = frame;
    drawCard();
  };
  const button = (frame) =>
    html(
      'button',
      {
        title: `frame ${frame.name}`,
        'aria-pressed': frame === cardFrame(item),
        onclick: () => choose(frame),
      },
      thumbnail(frame, item.box),
    );
  byId('views').replaceChildren(...(framesOf(item).length > 1 ? framesOf(item).map(button) : []));
}

function drawMeasures(box) {
  MEASURES.forEach((name, i) => {
    byId(`measure-${name}`).value =
      name === 'yaw' ? Math.round(THREE.Math.radToDeg(box[i])) : box[i].toFixed(2);
  });
}

function factsOf({ confirmed, score, parts: [found] }) {
  return [
    confirmed ? 'confirmed' : `score ${score.toFixed(2)}`,
    found?.viewCount > 0 && `found in ${plural(found.viewCount, 'frame')}`,
    found && `id ${found.id}`,
  ];
}

function drawCard() {
  const items = selectedItems(),
    [item] = items,
    one = items.length === 1;
  byId('name').value = items.every(({ name }) => name === item.name) ? item.name : '';
  byId('name').placeholder = one ? 'Name' : 'Name them all';
  byId('card-colour').style.background = colourOfName(item.name);
  byId('facts').textContent = one
    ? factsOf(item).filter(Boolean).join(' · ')
    : `${plural(items.length, 'object')} selected`;
  byId('confirm').disabled = items.every(({ confirmed }) => confirmed);
  byId('adjust').disabled = !one || !space;
  for (const tool of ['adjust', 'merge']) byId(tool).setAttribute('aria-pressed', inventory.tool === tool);
  for (const id of ['picture', 'other-names', 'measures']) byId(id).hidden = !one;
  byId('history').hidden = !one || !item.correction;
  if (!one) {
    byId('views').replaceChildren(
      ...items.slice(0, 24).map((each) => html('div', { class: 'photo' }, photoOf(each))),
    );
    return;
  }
  const others = otherNamesOf(item).map((name) =>
    chip(() => rename(name), html('span', { class: 'name' }, name)),
  );
  byId('other-names').replaceChildren(
    ...(others.length > 0 ? [html('h2', {}, 'Could also be'), html('div', { class: 'chips' }, others)] : []),
  );
  if (item.correction)
    byId('history').firstChild.textContent =
      `${describeCorrection(item.correction)}. ${MISFITS[item.correction.fit] ?? ''}`;
  drawPicture(item);
  drawViews(item);
  drawMeasures(item.box);
}

function drawSaving() {
  const { count, unsaved, done, undone } = corrections;
  byId('undo').disabled = done.length === 0;
  byId('redo').disabled = undone.length === 0;
  byId('save').disabled = count === 0 && !unsaved;
  byId('saved').textContent =
    count > 0 || unsaved ? `${plural(count, 'correction')}, ${unsaved ? 'not saved' : 'saved'}` : '';
  byId('saved').classList.toggle('unsaved', unsaved);
}

function drawInventory() {
  updateInventory();
  const panel = inventory.tool === 'add' ? 'adding' : inventory.selection.length > 0 ? 'card' : 'summary';
  for (const id of ['summary', 'card', 'adding']) byId(id).hidden = id !== panel;
  ({ summary: drawSummary, card: drawCard, adding: drawAdding })[panel]();
  byId('hint').textContent = HINTS[inventory.tool];
  byId('space').dataset.tool = inventory.tool ?? '';
  drawList();
  drawObjectsInSpace();
  drawSaving();
}
