interface Progress {
  /** The request is being sent again, so the pieces so far no longer count. */
  restarted?: boolean;
}
