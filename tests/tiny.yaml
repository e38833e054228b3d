# The smallest run of every stage.
scene-synth: {rooms: 5, frames: 3, width: 96}
train3d: {epochs: 2, width: 8, checkpoint-seconds: 0.05}
