type RoomKey = Api.Key;

interface SavedView {
  title: string;
  /** A page and its fragment, without the server's address or path prefix. */
  view: string;
}

type Invitation = Api.Invitation;
