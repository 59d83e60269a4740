/* Resolves a peer's user name and groups, once for each peer, on a thread other than the event loop's. */
#pragma once

#include "peer.h"

/* Fills in peer->identity, and then resumes the peer's calls. Returns 0 or a negative errno. */
int user_lookup_start(Peer *peer);
