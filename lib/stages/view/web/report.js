// Draws the trees of eval/breakdown.h and stages/view/losses.h.

const GROUPS = ['base', 'novel', 'mean'];
const SIDES = { wrong: 'False positives', missed: 'False negatives' };
const SIDE_INITIALS = { wrong: 'FP', missed: 'FN' };

const percent = (fraction) => (fraction === null ? '–' : (100 * fraction).toFixed(1));
const text = (words) => html('td', { class: 'text' }, words);
const count = (number) => html('td', { class: number ? '' : 'none' }, number);
const bar = (fraction) =>
  html('td', { class: 'bar', style: `--share: ${100 * fraction}%` }, percent(fraction));
// The mean of a lone group would only repeat it.
function groupsOf(...stages) {
  const scored = GROUPS.filter((group) => stages.some((stage) => stage[group].ap !== null));
  return scored.length === 2 ? scored.slice(0, 1) : scored;
}

// `words` leading columns hold text; rows are lists of cells.
function table(headings, words, rows) {
  const head = headings.map((heading, i) => html('th', { class: i < words ? 'text' : '' }, heading));
  return html(
    'div',
    { class: 'scroll' },
    html(
      'table',
      {},
      [head, ...rows].map((cells) => html('tr', {}, cells)),
    ),
  );
}

// Round numbers that span the values.
function ticksOver(values) {
  const low = Math.min(0, ...values),
    high = Math.max(...values, low + 1e-12);
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5);
  const ticks = [];
  for (let i = Math.floor(low / step); (i - 1) * step < high; i++)
    ticks.push(Number((i * step).toPrecision(6)));
  return ticks;
}

function chart(caption, points, { width, height, xTicks, yTicks, filled }) {
  const margin = { left: filled ? 22 : 46, right: 14, top: 6, bottom: 16 };
  const scale = (ticks, from, to) => (value) =>
    from + ((to - from) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const x = scale(xTicks, margin.left, width - margin.right),
    y = scale(yTicks, height - margin.bottom, margin.top);
  const path = (list) => list.map(([u, v]) => `${x(u).toFixed(1)},${y(v).toFixed(1)}`).join(' ');
  return html(
    'figure',
    {},
    html('figcaption', {}, caption),
    svg(
      'svg',
      { viewBox: `0 0 ${width} ${height}`, role: 'img' },
      yTicks.map((tick) => [
        svg('line', { x1: margin.left, x2: width - margin.right, y1: y(tick), y2: y(tick) }),
        svg('text', { x: margin.left - 4, y: y(tick) + 3, 'text-anchor': 'end' }, tick),
      ]),
      xTicks.map((tick) => svg('text', { x: x(tick), y: height - 3, 'text-anchor': 'middle' }, tick)),
      Boolean(filled) && svg('polygon', { points: path([[0, 0], ...points, [1, 0]]) }),
      svg('polyline', { points: path(points) }),
    ),
  );
}

function precisionCharts(stage) {
  const layout = { width: 170, height: 115, xTicks: [0, 0.5, 1], yTicks: [0, 0.5, 1], filled: true };
  return html(
    'div',
    { class: 'charts', style: '--width: 165px' },
    Object.entries(stage.classes).map(([name, { ap, curve }]) =>
      chart(
        [name, html('span', { class: 'faint' }, ` ${percent(ap)}`)],
        curve.map((precision, i) => [i / (curve.length - 1), precision]),
        layout,
      ),
    ),
  );
}

function scoreTable(title, groups, rows) {
  return table(
    [title, ...groups.flatMap((group) => [`${group} AP`, 'AR'])],
    1,
    rows.map(([name, scores]) => [
      text(name),
      ...groups.flatMap((group) => [bar(scores[group].ap), html('td', {}, percent(scores[group].ar))]),
    ]),
  );
}

function mistakeTable(stage, side) {
  const groups = groupsOf(stage);
  return table(
    [SIDES[side], '', ...groups.flatMap((group) => [group === 'mean' ? 'all' : group, 'AP cost'])],
    2,
    stage.mistakes
      .filter((mistake) => mistake.side === side && mistake.mean.count > 0)
      .map((mistake) => [
        text(mistake.name),
        html('td', { class: 'text faint' }, mistake.meaning),
        ...groups.flatMap((group) => [count(mistake[group].count), bar(mistake[group].gain)]),
      ]),
  );
}

function classTable(stage) {
  const classes = Object.entries(stage.classes);
  const shown = [...stage.mistakes.keys()].filter((i) => classes.some(([, entry]) => entry.mistakes[i] > 0));
  const headings = shown
    .map((i) => stage.mistakes[i])
    .map(({ side, name }) => [`${SIDE_INITIALS[side]}:`, html('br'), name]);
  return table(
    ['class', '', 'ground truth', 'boxes', 'AP', 'AR', ...headings],
    2,
    classes.map(([name, entry]) => [
      text(name),
      html('td', { class: 'text faint' }, entry.kind ?? ''),
      count(entry.truth),
      count(entry.boxes),
      bar(entry.ap),
      bar(entry.ar),
      ...shown.map((i) => count(entry.mistakes[i])),
    ]),
  );
}

function stageSection(stage) {
  const rests = Object.entries(stage.rests),
    empty = stage.protocol.classes_without_truth;
  return html(
    'section',
    {},
    html('h2', {}, stage.name),
    html('p', { class: 'faint' }, stage.protocol.description),
    html('h3', {}, 'Error analysis'),
    html(
      'p',
      { class: 'faint' },
      'The AP cost is what would be gained by removing those false positives, or those missed objects.',
    ),
    Object.keys(SIDES).map((side) => [mistakeTable(stage, side), html('br')]),
    html(
      'div',
      { class: 'row' },
      rests.length > 0 && scoreTable('Supported by', groupsOf(stage), rests),
      stage.confusions.length > 0 &&
        table(
          ['True class', 'Predicted as', 'Count'],
          2,
          stage.confusions.map((pair) => [text(pair.truth), text(pair.found), count(pair.count)]),
        ),
    ),
    html('h3', {}, 'Classes'),
    classTable(stage),
    empty.length > 0 && html('p', { class: 'faint' }, `No ground truth for: ${empty.join(', ')}`),
    html('h3', {}, 'Precision-recall curves'),
    precisionCharts(stage),
  );
}

function logSection({ name, columns: [steps, ...series] }) {
  const charts = series.map((column) => {
    const points = column.values
      .map((value, i) => [steps.values[i], value])
      .filter((point) => !point.includes(null));
    const ticks = (axis) => ticksOver(points.map((point) => point[axis]));
    return (
      points.some(([, value]) => value !== 0) &&
      chart(column.name, points, { width: 340, height: 170, xTicks: ticks(0), yTicks: ticks(1) })
    );
  });
  return html(
    'section',
    {},
    html('h2', {}, 'Training'),
    html('p', { class: 'faint' }, `${name}, by ${steps.name}`),
    html('div', { class: 'charts', style: '--width: 320px' }, charts),
  );
}

const stages = readData('stages');
fill(document.querySelector('main'), {}, [
  html('h1', {}, 'ov3d report'),
  scoreTable(
    `At IoU ${stages[0].protocol.iou}`,
    groupsOf(...stages),
    stages.map((stage) => [stage.name + (stage.protocol.agnostic ? ' (class-agnostic)' : ''), stage]),
  ),
  stages.map(stageSection),
  readData('logs').map(logSection),
]);
