// The page's state and its panels. The data is page.c's.

const STAGE_COLOURS = ['#ffb02e', '#3fd0ff', '#ff7ad9', '#a8e84a', '#b79bff', '#ff8a65'];
const COLOURS = { truth: '#ffffff', right: '#3ddc84', wrong: '#ff6161', missed: '#ffd23f', 'not scored': '#9aa3b2' };
const ORIGINS = { lifted_box: ['lifted from 2D', '#ff4df0'], proposal_box: ['3D proposal', '#22e5ff'] };
const COLUMN_NAMES = { score2d: '2D score', score3d: '3D score', iou: 'IoU of the two', votes: 'views' };
const WIDTHS = { dimmed: 1, truth: 1.25, box: 2.25, origin: 3, selected: 4.5 };

const byId = (id) => document.getElementById(id);
const show = readData('show');
const layers = show.layers.map((layer, i) => ({
  ...layer,
  colour: layer.isTruth ? COLOURS.truth : STAGE_COLOURS[(show.layers.length - 1 - i) % STAGE_COLOURS.length],
  visible: layer.isTruth || i === show.layers.length - 1,
}));
const truth = layers.find((layer) => layer.isTruth);
const state = { index: 0, scene: null, frame: null, selected: null, hiddenClasses: new Set(), minDetectionScore: show.minDetectionScore };
let space = null;

const classOf = (item) => show.classes[item.class + 1];
const swatch = (colour) => html('span', { class: 'swatch', style: `background: ${colour}` });
const passes = (item) => item.score >= item.layer.minScore;
const shownIn = (layer) => layer.boxes.filter((item) => passes(item) && !state.hiddenClasses.has(item.class));
const tagOf = (item) => `${item.class < 0 ? '' : classOf(item).name} ${item.layer?.isTruth ? '' : item.score.toFixed(2)}`.trim();
const decimal = (value) => String(Number(value.toFixed(3)));

// The truth is judged against the last visible stage.
const judgedLayer = () => layers.findLast((layer) => layer.visible && layer.judged);

function verdictOf(item, against = judgedLayer()) {
  if (!item.layer.isTruth) return item.mistake === undefined ? 'not scored' : item.mistake === 0 ? 'right' : 'wrong';
  if (!against?.listed || (against.skipsBase && classOf(item).base)) return 'truth';
  return against.boxes.some((found) => found.takes === item.row && passes(found)) ? 'truth' : 'missed';
}

function colourOf(item) {
  const colouring = byId('colouring').value;
  if (colouring === 'verdict') return COLOURS[verdictOf(item)];
  const besideResults = item.layer.isTruth && layers.some((layer) => layer.visible && !layer.isTruth);
  return colouring === 'stage' || besideResults ? item.layer.colour : classOf(item).colour;
}

// The boxes that the selected label was made from.
function originShapes(item) {
  return Object.entries(ORIGINS).filter(([column]) => item.columns[column]?.[3] > 0)
    .map(([column, [name, colour]]) => ({ name, colour, box: item.columns[column], width: WIDTHS.origin }));
}

function selectedShapes() {
  const item = state.selected;
  return item ? [{ box: item.box, colour: colourOf(item), width: WIDTHS.selected, tag: tagOf(item), item }, ...originShapes(item)] : [];
}

function drawSpace() {
  const visible = layers.filter((layer) => layer.visible).reverse();
  const shapes = visible.flatMap(shownIn).filter((item) => item !== state.selected).map((item) => {
    const colour = colourOf(item), inFront = item.layer === visible[0] || colour === COLOURS.missed;
    const width = state.selected ? WIDTHS.dimmed : item.layer.isTruth && !inFront ? WIDTHS.truth : WIDTHS.box;
    return { box: item.box, colour, width, tag: inFront && byId('tags').checked && tagOf(item), item };
  });
  space?.showBoxes([...selectedShapes(), ...shapes]);

  const colouring = byId('colouring').value;
  const keys = colouring === 'verdict' ? Object.entries(COLOURS).filter(([, colour]) => shapes.some((shape) => shape.colour === colour))
    : visible.filter((layer) => colouring === 'stage' || (layer.isTruth && visible.length > 1)).map((layer) => [layer.name, layer.colour]);
  byId('legend').replaceChildren(...[...keys, ...selectedShapes().slice(1).map((shape) => [shape.name, shape.colour])]
    .map(([name, colour]) => html('div', { class: 'line' }, swatch(colour), name)));
}

function drawFrame() {
  const { frame, selected } = state;
  [...byId('thumbnails').children].forEach((button, i) => button.classList.toggle('current', state.scene.frames[i] === frame));
  if (!frame) {
    byId('frame').replaceChildren(html('p', { class: 'faint' }, 'This scene has no colour frames.'));
    return;
  }
  const source = selected?.columns.frame?.[0] === frame.index && selected.columns.box2d;
  const rectangles = source
    ? [{ box: source, colour: '#ffffff', width: 3, tag: `detection ${selected.columns.score2d?.[0].toFixed(2) ?? ''}` }]
    : (frame.detections ?? []).filter((found) => found.score >= state.minDetectionScore && !state.hiddenClasses.has(found.class))
      .reverse().map((found) => ({ box: found.box, colour: classOf(found).colour, width: 1.5, tag: tagOf(found) }));
  // In a room, other frames' boxes may be behind a wall.
  const inFrame = (item) => !state.scene.overview.isRoom || item.columns.frame?.[0] === frame.index;
  const boxes = selected ? selectedShapes() : layers.filter((layer) => layer.visible).flatMap(shownIn).filter(inFrame)
    .map((item) => ({ box: item.box, colour: colourOf(item), width: WIDTHS.box }));
  const unseen = show.minDetectionScore !== null && !frame.detections;
  byId('frame').replaceChildren(
    framePicture(frame, rectangles, boxes),
    html('div', { class: 'line' },
      html('span', { class: 'name faint' }, `frame ${frame.name}${unseen ? ', not given to the 2D detector' : ''}`),
      html('button', { class: 'link', onclick: () => space?.lookFromFrame(frame) }, 'look from here')));
}

function drawDetails() {
  const item = state.selected;
  byId('details').replaceChildren();
  if (!item) return;
  const [x, y, z, l, w, h, yaw] = item.box, { frame, box2d, ...columns } = item.columns;
  const metres = (values, joint) => `${values.map((value) => value.toFixed(2)).join(joint)} m`;
  const rows = [
    !item.layer.isTruth && ['score', decimal(item.score)],
    item.mistake !== undefined && [`at IoU ${show.iou}`, show.mistakes[item.mistake]],
    verdictOf(item) === 'missed' && [`at IoU ${show.iou}`, `missed by ${judgedLayer().name}`],
    ['centre', metres([x, y, z], ', ')],
    ['size', `${metres([l, w, h], ' × ')}, turned ${Math.round(THREE.Math.radToDeg(yaw))}°`],
    frame?.[0] >= 0 && ['detected in', sourceFrame(item) ? `frame ${sourceFrame(item).name}` : 'a frame that this page leaves out'],
    ...originShapes(item).map(({ name, colour, box }) => [[swatch(colour), ` ${name}`], metres(box.slice(3, 6), ' × ')]),
    ...Object.entries(columns).filter(([name]) => !Object.hasOwn(ORIGINS, name))
      .map(([name, values]) => [COLUMN_NAMES[name] ?? name, values.map(decimal).join(', ')])];
  byId('details').append(
    html('h2', {}, `${classOf(item).name}, in ${item.layer.name}`, html('button', { class: 'link', onclick: () => select(null) }, 'close')),
    html('table', {}, rows.filter(Boolean).map((cells) => html('tr', {}, cells.map((cell) => html('td', {}, cell))))));
}

function describeLayer(layer) {
  if (!layer.listed) return layer.isTruth ? 'not annotated' : 'does not list this scene';
  const shown = shownIn(layer), cut = layer.total > layer.boxes.length ? ` (the page holds ${layer.boxes.length})` : '';
  const counted = `${shown.length} of ${layer.total} boxes${cut}`;
  if (!layer.judged || !truth.listed) return counted;
  const tally = (items, verdict) => `${items.filter((item) => verdictOf(item, layer) === verdict).length} ${verdict}`;
  return `${counted}: ${tally(shown, 'right')}, ${tally(shown, 'wrong')}, ${tally(shownIn(truth), 'missed')}`;
}

function drawClasses() {
  const counts = new Map();
  for (const item of layers.filter((layer) => layer.visible).flatMap((layer) => layer.boxes).filter(passes)) {
    counts.set(item.class, (counts.get(item.class) ?? 0) + 1);
  }
  const hide = (classes) => {
    state.hiddenClasses = new Set(classes);
    draw();
  };
  const others = (number) => show.classes.map((_, i) => i - 1).filter((other) => other !== number);
  const rows = [...counts].map(([number, count]) => ({ number, count, ...classOf({ class: number }) }));
  byId('all-classes').hidden = state.hiddenClasses.size === 0;
  byId('all-classes').onclick = () => hide([]);
  byId('classes').replaceChildren(...rows.sort((a, b) => a.name.localeCompare(b.name)).map(({ number, count, name, colour }) =>
    html('label', { class: 'line', title: name },
      checkbox(!state.hiddenClasses.has(number), (on) => state.hiddenClasses[on ? 'delete' : 'add'](number)),
      swatch(colour), html('span', { class: 'name' }, name),
      html('button', { class: 'link', onclick: () => hide(others(number)) }, 'only'), html('span', { class: 'faint' }, count))));
}

function draw() {
  if (state.selected && !(state.selected.layer.visible && shownIn(state.selected.layer).includes(state.selected))) state.selected = null;
  for (const layer of layers) layer.summary.textContent = describeLayer(layer);
  drawClasses();
  drawSpace();
  drawFrame();
  drawDetails();
}

function sourceFrame(item) {
  return state.scene.frames.find((frame) => frame.index === item.columns.frame?.[0]);
}

function select(item) {
  state.selected = item;
  if (item) {
    const ranked = [...state.scene.frames].sort((a, b) => prominence(b, item.box) - prominence(a, item.box));
    state.frame = sourceFrame(item) ?? ranked[0];
  }
  draw();
}

function openFrame(frame) {
  state.frame = frame;
  drawFrame();
}

function openScene(index) {
  state.index = (index + show.scenes.length) % show.scenes.length;
  const scene = readData(`scene-${state.index}`), name = show.scenes[state.index];
  Object.assign(state, { scene, frame: scene.frames[0], selected: null });
  layers.forEach((layer, i) => {
    Object.assign(layer, scene.layers[i]);
    for (const item of layer.boxes) item.layer = layer;
  });
  const some = (count, total, noun) => count < total && `${count} of ${total} ${noun} are in this page`;
  byId('about').textContent = [`${state.index + 1} / ${show.scenes.length}`, show.protocol,
    some(show.scenes.length, show.totalScenes, 'scenes'), some(scene.frames.length, scene.totalFrames, 'frames')].filter(Boolean).join(' · ');
  byId('scene').selectedIndex = state.index;
  byId('cut').parentElement.hidden = !scene.overview.isRoom;
  byId('thumbnails').hidden = scene.frames.length < 2;
  byId('thumbnails').replaceChildren(...scene.frames.map((frame) =>
    html('button', { onclick: () => openFrame(frame) }, html('img', { src: jpegOf(frame), alt: `frame ${frame.name}` }))));
  document.title = `${name} – ov3d`;
  history.replaceState(null, '', `#${encodeURIComponent(name)}`);
  space?.showPoints(scene.points, scene.overview);
  draw();
}

function checkbox(checked, set) {
  const input = html('input', { type: 'checkbox', onchange: () => { set(input.checked); draw(); } });
  return Object.assign(input, { checked });
}

// At its left end the slider hides nothing, whatever the scores' range.
function scoreSlider(name, score, set) {
  const input = html('input', { type: 'range', min: 0, max: 1, step: 0.01, value: score, 'aria-label': `Least score of ${name}` });
  const text = () => `≥ ${input.valueAsNumber.toFixed(2)}`, label = html('span', { class: 'faint' }, text());
  input.oninput = () => {
    set(input.valueAsNumber || -Infinity);
    label.textContent = text();
    draw();
  };
  return html('div', { class: 'line' }, input, label);
}

function buildControls() {
  for (const layer of layers) {
    layer.summary = html('div', { class: 'faint' });
    byId('layers').append(html('div', { class: 'layer' },
      html('label', { class: 'line', title: layer.name },
        checkbox(layer.visible, (on) => { layer.visible = on; }), swatch(layer.colour), html('b', { class: 'name' }, layer.name)),
      !layer.isTruth && scoreSlider(layer.name, layer.minScore, (score) => { layer.minScore = score; }), layer.summary));
  }
  if (show.minDetectionScore !== null) {
    byId('layers').append(html('div', { class: 'layer' }, html('b', {}, '2D detections'),
      scoreSlider('2D detections', show.minDetectionScore, (score) => { state.minDetectionScore = score; })));
  }
  const colourings = { class: 'class', stage: 'stage', ...(layers.some((layer) => layer.judged) && { verdict: 'right or wrong' }) };
  fill(byId('colouring'), { onchange: draw }, Object.entries(colourings).map(([value, text]) => html('option', { value }, text)));
  fill(byId('scene'), { onchange: () => openScene(byId('scene').selectedIndex) }, show.scenes.map((name) => html('option', {}, name)));
  byId('previous').onclick = () => openScene(state.index - 1);
  byId('next').onclick = () => openScene(state.index + 1);
  byId('reset').onclick = () => space?.resetView();
  byId('tags').onchange = draw;
  byId('cut').onchange = () => space && Object.assign(space, { cut: byId('cut').checked }).redraw();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('select, [type=range]')) return;
  const { frames } = state.scene;
  const stepFrame = (step) => openFrame(frames.at((frames.indexOf(state.frame) + step) % frames.length));
  const action = {
    ArrowLeft: () => openScene(state.index - 1), ArrowRight: () => openScene(state.index + 1),
    ArrowUp: () => stepFrame(-1), ArrowDown: () => stepFrame(1), Escape: () => select(null), r: () => space?.resetView(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

try {
  space = new Space(byId('space'), byId('tag-layer'), select);
} catch (error) {
  byId('space').append(html('p', {}, `This browser cannot draw in 3D (${error.message}). The frames still work.`));
}
const sceneInAddress = () => Math.max(0, show.scenes.findIndex((name) => `#${encodeURIComponent(name)}` === location.hash));
buildControls();
addEventListener('keydown', onKey);
addEventListener('hashchange', () => openScene(sceneInAddress()));
openScene(sceneInAddress());
