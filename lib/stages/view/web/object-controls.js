// What the inventory's clicks, fields and keys do.

const MESSAGE_MS = 7000;
// No box is this large or this far away; the limit keeps typed numbers within what files hold.
const MOST_METRES = 1e6;

let handles = null;

function tell(text) {
  clearTimeout(tell.timer);
  Object.assign(byId('message'), { textContent: text, hidden: false });
  tell.timer = setTimeout(() => Object.assign(byId('message'), { hidden: true }), MESSAGE_MS);
}

function selectObjects(keys, fly = keys.length === 1) {
  Object.assign(inventory, { selection: keys, tool: null, frame: null });
  drawInventory();
  const item = selectedItems().at(-1);
  if (!item) return;
  scrollToRow(item.key);
  if (fly) space?.lookAtBox(item.box, framesOf(item).slice(0, 1).map(eyeOf)[0]);
}

function hover(item) {
  if (inventory.hovered === item?.key) return;
  inventory.hovered = item?.key;
  drawHighlights();
}

// Ctrl adds to the selection or takes from it, and Shift extends it along the list.
function clickObject(item, event) {
  const { selection, tool, listed } = inventory,
    toggles = event.ctrlKey || event.metaKey;
  if (!item) {
    if (tool !== 'merge' && !toggles) selectObjects([]);
  } else if (tool === 'merge') {
    if (item.key !== selection[0]) selectObjects([mergeItems([...selectedItems(), item])]);
  } else if (toggles) {
    const rest = selection.filter((key) => key !== item.key);
    selectObjects(rest.length < selection.length ? rest : [...selection, item.key], false);
  } else if (event.shiftKey && positionOf(selection[0]) >= 0) {
    const [first, last] = [selection[0], item.key].map(positionOf).sort((a, b) => a - b),
      between = listed.slice(first, last + 1).map(({ key }) => key);
    selectObjects([...new Set([selection[0], ...between])], false);
  } else {
    selectObjects([item.key]);
  }
}

function clickInInventory(item, event) {
  if (inventory.tool === 'add') addClick(event);
  else if (inventory.tool !== 'adjust') clickObject(item, event);
}

// The listed object that many rows from the selected one, in a list of none or one.
function neighbour(step) {
  const position = positionOf(inventory.selection.at(-1)),
    item = inventory.listed[position < 0 ? 0 : position + step];
  return item ? [item.key] : [];
}

function stepThroughList(step) {
  if (neighbour(step).length > 0) selectObjects(neighbour(step));
}

// Does something to the selected objects. With `goOn`, the next one is selected.
function withSelection(change, goOn = false) {
  const next = neighbour(1);
  if (!canCorrect || inventory.selection.length === 0) return;
  change(selectedItems());
  if (goOn) selectObjects(next);
  else drawInventory();
}

function confirmItems(items) {
  const unchecked = items.filter((item) => !item.confirmed);
  if (unchecked.length > 0) correctItems(unchecked);
}

function rename(text) {
  const name = cleanName(text);
  withSelection((items) => name && items.some((item) => item.name !== name) && correctItems(items, { name }));
  if (inventory.selection.length > 0) drawCard();
}

function setMeasure(index, value) {
  const isSide = index >= 3 && index < 6;
  withSelection(([item]) => {
    const box = [...item.box];
    box[index] = index === 6 ? THREE.Math.degToRad(value) : value;
    if (Math.abs(value) < MOST_METRES && (!isSide || value > 0)) correctItems([item], { box });
  });
}

function toggleTool(tool) {
  if (tool === 'merge' && inventory.selection.length > 1) return selectObjects([mergeItems(selectedItems())]);
  inventory.tool = inventory.tool === tool || (tool === 'adjust' && !space) ? null : tool;
  drawInventory();
}

function revert(list) {
  corrections.replace(state.index, list, [], inventory.selection);
  drawInventory();
}

// A step in another scene opens that scene, so that nothing changes out of sight.
function travel(from, to) {
  if (from.length === 0) return;
  const { scene, selection } = corrections.step(from, to);
  if (scene !== state.index) openScene(scene);
  if (String(selection) === String(inventory.selection)) drawInventory();
  else selectObjects(selection);
}

const undo = () =>
  inventory.tool === 'add' ? takeBackClick() : travel(corrections.done, corrections.undone);
const redo = () => travel(corrections.undone, corrections.done);

function save() {
  document.activeElement.blur(); // a name that is being typed counts
  corrections.save();
  drawSaving();
  tell(
    `Saved as ${corrections.file}, where this browser puts downloads. Apply it with EDITS=${corrections.file}`,
  );
}

function find(onlyName) {
  inventory.onlyName = onlyName;
  byId('scroller').scrollTop = 0;
  drawInventory();
}

function showOnly(name) {
  const again = name === inventory.onlyName;
  byId('search').value = again ? '' : name;
  find(again ? null : name);
}

// Leaves the tool, or else the selection.
function goBack() {
  if (inventory.tool) {
    inventory.tool = null;
    drawInventory();
  } else if (inventory.selection.length > 0) {
    selectObjects([]);
    space?.resetView();
  }
}

const OBJECT_KEYS = {
  arrowup: () => stepThroughList(-1),
  arrowdown: () => stepThroughList(1),
  escape: goBack,
  '/': () => byId('search').select(),
  ...(canCorrect && {
    c: () => withSelection(confirmItems, true),
    delete: () => withSelection(deleteItems, true),
    backspace: () => withSelection(deleteItems, true),
    n: () => byId('name').select(),
    b: () => toggleTool('adjust'),
    m: () => toggleTool('merge'),
    a: startAdding,
    'ctrl+z': undo,
    'ctrl+shift+z': redo,
    'ctrl+y': redo,
    'ctrl+s': save,
  }),
};

function buildMeasures() {
  const field = (name) => {
    const index = MEASURES.indexOf(name),
      input = html('input', { id: `measure-${name}`, type: 'number', step: name === 'yaw' ? 1 : 0.01 });
    input.onchange = () => setMeasure(index, input.valueAsNumber);
    return html(
      'label',
      {},
      name === 'yaw' ? 'yaw, degrees' : name,
      Object.assign(input, { disabled: !canCorrect }),
    );
  };
  fill(byId('measures'), {}, [
    html('h2', {}, 'Box, in metres'),
    ['length', 'width', 'height', 'x', 'y', 'z', 'yaw'].map(field),
  ]);
}

function connectSpace() {
  const picks = () => state.mode === 'objects' && inventory.tool !== 'add' && inventory.tool !== 'adjust';
  space.onHover = (item) => picks() && hover(item);
  const onDrag = (box) => {
    drawHighlights(box);
    drawMeasures(box);
    drawPicture(selectedItems()[0], box);
  };
  handles = new Handles(space, byId('handles'), onDrag, (box) =>
    withSelection((items) => correctItems(items, { box })),
  );
}

function buildInventory() {
  const clicks = {
    confirm: () => withSelection(confirmItems),
    delete: () => withSelection(deleteItems),
    adjust: () => toggleTool('adjust'),
    merge: () => toggleTool('merge'),
    revert: () => revert([selectedItems()[0].correction]),
    discard: () => revert(corrections.of(state.index)),
    close: () => Object.assign(inventory, { tool: null }) && goBack(),
    ...{ undo, redo, save },
  };
  for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
  const options = (names) => names.map((value) => html('option', { value }, value));
  fill(byId('sort'), { onchange: () => find(inventory.onlyName) }, options(Object.keys(SORTS)));
  fill(byId('known-names'), {}, options([...classByKey.values()].map(({ name }) => name)));
  byId('search').oninput = () => find(null);
  byId('name').onchange = () => rename(byId('name').value);
  byId('name').disabled = !canCorrect;
  byId('locked').hidden = canCorrect;
  byId('scroller').onscroll = drawList;
  addEventListener('resize', drawList);
  onbeforeunload = () => corrections.unsaved || undefined;
  document.body.classList.toggle('locked', !canCorrect);
  buildMeasures();
  buildAdding();
  byId('boxes').onchange = drawInventory;
  if (space) connectSpace();
  if (corrections.restored) tell('This browser kept the corrections that were made on this page earlier.');
}
