# Generated rooms with simulated detections, small enough for a run of minutes with no download.
scene-synth: {rooms: 40}
llm-hier: {encoder: none}
train3d: {epochs: 30, batch: 1}
