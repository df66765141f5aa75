type SeenPicture = Packed<Api.SeenPicture, "pixels" | "boxes" | "text_boxes">;
type SeenClip = Packed<Api.SeenClip, "spectrogram" | "samples">;
type TimedWord = Api.TimedWord;
