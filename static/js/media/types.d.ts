type SeenPicture = Packed<Api.SeenPicture, "pixels">;
type SeenClip = Packed<Api.SeenClip, "spectrogram" | "samples">;
type TimedWord = Api.TimedWord;
