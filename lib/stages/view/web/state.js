// What the scenes page holds and shows, and how the stages' boxes are evaluated and coloured. page.c writes the data.

const STAGE_COLOURS = ['#ffb02e', '#3fd0ff', '#ff7ad9', '#a8e84a', '#b79bff', '#ff8a65'];
const COLOURS = {
  truth: '#ffffff',
  right: '#3ddc84',
  wrong: '#ff6161',
  missed: '#ffd23f',
  'not scored': '#9aa3b2',
};
const OUTCOME_NAMES = {
  truth: 'ground truth',
  right: 'true positive (TP)',
  wrong: 'false positive (FP)',
  missed: 'false negative (FN)',
  'not scored': 'not scored',
};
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
const state = {
  mode: null,
  index: 0,
  scene: null,
  frame: null,
  selected: null,
  hiddenClasses: new Set(),
  minDetectionScore: show.minDetectionScore,
};
let space = null;

const classOf = (item) => show.classes[item.class + 1];
const swatch = (colour) => html('span', { class: 'swatch', style: `background: ${colour}` });
const passes = (item) => item.score >= item.layer.minScore;
const shownIn = (layer) => layer.boxes.filter((item) => passes(item) && !state.hiddenClasses.has(item.class));
const tagOf = (item) =>
  `${item.class < 0 ? '' : classOf(item).name} ${item.layer?.isTruth ? '' : item.score.toFixed(2)}`.trim();
const decimal = (value) => String(Number(value.toFixed(3)));

// False negatives are those of the last visible stage.
const evaluatedLayer = () => layers.findLast((layer) => layer.visible && layer.evaluated);

const isFound = (item, layer) => layer?.boxes.some((found) => found.takes === item.row && passes(found));

function outcomeOf(item, against = evaluatedLayer()) {
  if (!item.layer.isTruth)
    return item.mistake === undefined ? 'not scored' : item.mistake === 0 ? 'right' : 'wrong';
  if (!against?.listed || (against.skipsBase && classOf(item).base)) return 'truth';
  return isFound(item, against) ? 'truth' : 'missed';
}

function colourOf(item) {
  const colouring = byId('colouring').value;
  if (colouring === 'outcome') return COLOURS[outcomeOf(item)];
  const besideResults = item.layer.isTruth && layers.some((layer) => layer.visible && !layer.isTruth);
  return colouring === 'stage' || besideResults ? item.layer.colour : classOf(item).colour;
}

// The boxes that the selected pseudo-label was made from.
function originShapes(item) {
  return Object.entries(ORIGINS)
    .filter(([column]) => item.columns[column]?.[3] > 0)
    .map(([column, [name, colour]]) => ({
      name,
      colour,
      box: item.columns[column],
      width: WIDTHS.origin,
      dashed: true,
    }));
}

function selectedShapes() {
  const item = state.selected;
  return item
    ? [
        { box: item.box, colour: colourOf(item), width: WIDTHS.selected, tag: tagOf(item), item },
        ...originShapes(item),
      ]
    : [];
}

function sourceFrame(item) {
  return state.scene.frames.find((frame) => frame.index === item.columns.frame?.[0]);
}
