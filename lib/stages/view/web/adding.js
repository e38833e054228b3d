// Adding a missed object by clicking its points.

const DRAFT_COLOUR = '#ffd23f';

// Each click is {point, xyz}: the clicked point's number, and the points that it took.
const draft = { clicks: [], box: null };

const draftPoints = () => draft.clicks.flatMap((click) => click.xyz);
const draftShapes = () =>
  inventory.tool === 'add' && draft.box ? [{ box: draft.box, colour: DRAFT_COLOUR, width: 3 }] : [];

function setClicks(clicks) {
  draft.clicks = clicks;
  draft.box = clicks.length > 0 ? fittedBox(draftPoints()) : null;
  drawInventory();
}

function clickOn(point) {
  const { xyz, overview } = state.scene,
    seed = new THREE.Vector3().fromArray(xyz, 3 * point),
    reach = byId('reach').valueAsNumber,
    others = inventory.items.filter(({ box }) => centreOf(box).distanceTo(seed) < reach + radiusOf(box));
  return { point, xyz: growRegion(xyz, seed, reach, overview.pointSize, others.map(pointsOf)) };
}

function startAdding() {
  if (!space) return;
  Object.assign(inventory, { tool: 'add', selection: [] });
  setClicks([]);
}

function addClick(event) {
  const point = space.pickPoint(event);
  if (point >= 0) setClicks([...draft.clicks, clickOn(point)]);
}

const takeBackClick = () => setClicks(draft.clicks.slice(0, -1));

function finishAdding(event) {
  event.preventDefault();
  const key = addItem(cleanName(byId('new-name').value) || UNNAMED, draft.box);
  byId('new-name').value = '';
  document.activeElement.blur();
  Object.assign(inventory, { tool: 'adjust', selection: [key] });
  drawInventory();
  scrollToRow(key);
}

function drawAdding() {
  byId('reach-value').textContent = `${byId('reach').valueAsNumber.toFixed(2)} m`;
  byId('taken').textContent = draft.box
    ? `${plural(draftPoints().length / 3, 'point')}, ${sizeText(draft.box)}`
    : 'No points yet';
  byId('finish').disabled = byId('take-back').disabled = !draft.box;
}

function buildAdding() {
  byId('add').onclick = startAdding;
  byId('add').disabled = !space;
  byId('adding').onsubmit = finishAdding;
  byId('take-back').onclick = takeBackClick;
  byId('cancel').onclick = goBack;
  // The slider takes the last click again.
  byId('reach').oninput = () =>
    setClicks([...draft.clicks.slice(0, -1), ...draft.clicks.slice(-1).map(({ point }) => clickOn(point))]);
}
