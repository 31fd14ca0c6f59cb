from functools import partial

from benchmarks.systems import pgqueuer_peer

fill = pgqueuer_peer.fill
work = partial(pgqueuer_peer.work, batch_size=100)
