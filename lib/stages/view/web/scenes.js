// What the scenes page's two modes share: the scene, the switch and the keys. Then its start.

const MODES = {
  objects: { draw: drawInventory, click: clickInInventory, keys: OBJECT_KEYS },
  stages: { draw: drawStages, click: select, keys: STAGE_KEYS },
};
const COMMON_KEYS = {
  arrowleft: () => show.scenes.length > 1 && openScene(state.index - 1),
  arrowright: () => show.scenes.length > 1 && openScene(state.index + 1),
  r: () => space?.resetView(),
};

const draw = () => MODES[state.mode].draw();

function setMode(mode) {
  state.mode = document.body.dataset.mode = mode;
  for (const name of Object.keys(MODES)) byId(`show-${name}`).setAttribute('aria-pressed', name === mode);
  inventory.tool = null;
  handles?.show(null);
  space?.highlight([], null);
  space?.cloud.mark([]);
}

function describeScene() {
  const some = (count, total, noun) => count < total && `${count} of ${total} ${noun} are in this page`;
  return [
    show.scenes.length > 1 && `${state.index + 1} / ${show.scenes.length}`,
    !show.hasObjects && show.protocol,
    some(show.scenes.length, show.totalScenes, 'scenes'),
    some(state.scene.frames.length, state.scene.totalFrames, 'frames'),
  ]
    .filter(Boolean)
    .join(' · ');
}

function openScene(index) {
  document.activeElement.blur();
  state.index = (index + show.scenes.length) % show.scenes.length;
  const scene = readData(`scene-${state.index}`),
    name = show.scenes[state.index];
  state.scene = Object.assign(scene, { xyz: positionsOf(scene.points.xyz, scene.points) });
  Object.assign(inventory, { selection: [], hovered: null, tool: null });
  openStages();
  byId('about').textContent = describeScene();
  byId('scene').selectedIndex = state.index;
  byId('scroller').scrollTop = 0;
  document.title = `${name} – ov3d`;
  history.replaceState(null, '', `#${encodeURIComponent(name)}`);
  space?.showPoints(scene.xyz, bytesOf(scene.points.rgb), scene.overview);
  draw();
}

// A field keeps its keys, but for these: Enter and Esc leave it, and ↓ goes from the search to the list.
function onKey(event) {
  const { target } = event,
    control = event.ctrlKey || event.metaKey,
    key = `${control ? `ctrl+${event.shiftKey ? 'shift+' : ''}` : ''}${event.key?.toLowerCase()}`;
  if (event.altKey || event.isComposing) return;
  if (target.matches('select, input:not([type=checkbox])') && key !== 'ctrl+s') {
    if (key === 'escape' && target.closest('#card')) drawCard();
    const toList = target.id === 'search' && (key === 'enter' || key === 'arrowdown');
    if (toList || key === 'escape' || (key === 'enter' && target.closest('#card'))) target.blur();
    if (toList) selectObjects(inventory.listed.slice(0, 1).map((item) => item.key));
    return;
  }
  const action = { ...COMMON_KEYS, ...MODES[state.mode].keys }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

function buildHeader() {
  fill(
    byId('scene'),
    { onchange: () => openScene(byId('scene').selectedIndex) },
    show.scenes.map((name) => html('option', {}, name)),
  );
  byId('previous').onclick = COMMON_KEYS.arrowleft;
  byId('next').onclick = COMMON_KEYS.arrowright;
  byId('previous').hidden = byId('next').hidden = show.scenes.length < 2;
  byId('modes').hidden = !show.hasObjects;
  for (const mode of Object.keys(MODES)) {
    byId(`show-${mode}`).onclick = () => {
      setMode(mode);
      draw();
    };
  }
  byId('reset').onclick = COMMON_KEYS.r;
  byId('tags').onchange = draw;
  byId('cut').onchange = () => {
    if (space) space.cloud.cut = byId('cut').checked;
    space?.redraw();
  };
}

try {
  space = new Space(byId('space'), byId('tag-layer'), (item, event) => MODES[state.mode].click(item, event));
} catch (error) {
  byId('space').append(
    html('p', {}, `This browser cannot draw in 3D (${error.message}). The rest of the page still works.`),
  );
}
const sceneInAddress = () =>
  Math.max(
    0,
    show.scenes.findIndex((name) => `#${encodeURIComponent(name)}` === location.hash),
  );
buildHeader();
buildStages();
if (show.hasObjects) buildInventory();
setMode(show.hasObjects ? 'objects' : 'stages');
addEventListener('keydown', onKey);
addEventListener('hashchange', () => openScene(sceneInAddress()));
openScene(sceneInAddress());
