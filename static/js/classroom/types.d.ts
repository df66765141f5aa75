interface RoomKey {
  room: string;
  secret: string;
}

interface SavedView {
  title: string;
  /** A page and its fragment, without the server's address or path prefix. */
  view: string;
}

interface Invitation {
  link: string;
  qr: string;
  local_only: boolean;
}
