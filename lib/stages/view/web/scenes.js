// The scenes page's controls, and its start.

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
  const scene = readData(`scene-${state.index}`),
    name = show.scenes[state.index];
  Object.assign(state, { scene, frame: scene.frames[0], selected: null });
  layers.forEach((layer, i) => {
    Object.assign(layer, scene.layers[i]);
    for (const item of layer.boxes) item.layer = layer;
  });
  const some = (count, total, noun) => count < total && `${count} of ${total} ${noun} are in this page`;
  byId('about').textContent = [
    `${state.index + 1} / ${show.scenes.length}`,
    show.protocol,
    some(show.scenes.length, show.totalScenes, 'scenes'),
    some(scene.frames.length, scene.totalFrames, 'frames'),
  ]
    .filter(Boolean)
    .join(' · ');
  byId('scene').selectedIndex = state.index;
  byId('cut').parentElement.hidden = !scene.overview.isRoom;
  byId('thumbnails').hidden = scene.frames.length < 2;
  byId('thumbnails').replaceChildren(
    ...scene.frames.map((frame) =>
      html(
        'button',
        { onclick: () => openFrame(frame) },
        html('img', { src: jpegOf(frame), alt: `frame ${frame.name}` }),
      ),
    ),
  );
  document.title = `${name} – ov3d`;
  history.replaceState(null, '', `#${encodeURIComponent(name)}`);
  space?.showPoints(scene.points, scene.overview);
  draw();
}

function checkbox(checked, set) {
  const input = html('input', {
    type: 'checkbox',
    onchange: () => {
      set(input.checked);
      draw();
    },
  });
  return Object.assign(input, { checked });
}

// At its left end the slider hides nothing, whatever the scores' range.
function scoreSlider(name, score, set) {
  const input = html('input', {
    type: 'range',
    min: 0,
    max: 1,
    step: 0.01,
    value: score,
    'aria-label': `Score threshold of ${name}`,
  });
  const text = () => `≥ ${input.valueAsNumber.toFixed(2)}`,
    label = html('span', { class: 'faint' }, text());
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
    byId('layers').append(
      html(
        'div',
        { class: 'layer' },
        html(
          'label',
          { class: 'line', title: layer.name },
          checkbox(layer.visible, (on) => {
            layer.visible = on;
          }),
          swatch(layer.colour),
          html('b', { class: 'name' }, layer.name),
        ),
        !layer.isTruth &&
          scoreSlider(layer.name, layer.minScore, (score) => {
            layer.minScore = score;
          }),
        layer.summary,
      ),
    );
  }
  if (show.minDetectionScore !== null) {
    byId('layers').append(
      html(
        'div',
        { class: 'layer' },
        html('b', {}, '2D detections'),
        scoreSlider('2D detections', show.minDetectionScore, (score) => {
          state.minDetectionScore = score;
        }),
      ),
    );
  }
  const colourings = {
    class: 'class',
    stage: 'stage',
    ...(layers.some((layer) => layer.evaluated) && { outcome: 'true or false positive' }),
  };
  fill(
    byId('colouring'),
    { onchange: draw },
    Object.entries(colourings).map(([value, text]) => html('option', { value }, text)),
  );
  fill(
    byId('scene'),
    { onchange: () => openScene(byId('scene').selectedIndex) },
    show.scenes.map((name) => html('option', {}, name)),
  );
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
    ArrowLeft: () => openScene(state.index - 1),
    ArrowRight: () => openScene(state.index + 1),
    ArrowUp: () => stepFrame(-1),
    ArrowDown: () => stepFrame(1),
    Escape: () => select(null),
    r: () => space?.resetView(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

try {
  space = new Space(byId('space'), byId('tag-layer'), select);
} catch (error) {
  byId('space').append(
    html('p', {}, `This browser cannot draw in 3D (${error.message}). The frames still work.`),
  );
}
const sceneInAddress = () =>
  Math.max(
    0,
    show.scenes.findIndex((name) => `#${encodeURIComponent(name)}` === location.hash),
  );
buildControls();
addEventListener('keydown', onKey);
addEventListener('hashchange', () => openScene(sceneInAddress()));
openScene(sceneInAddress());
