interface SeenPicture {
  pixels: Tensor;
  grid: [number, number];
}

interface SeenClip {
  spectrogram: Tensor;
  samples: Tensor;
  rate: number;
  frame_seconds: number;
  frames: number;
}

interface TimedWord {
  label: string;
  row: number;
  start: number;
  end: number;
}
