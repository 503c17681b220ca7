"""The rescaling of one group effect, fused, since large models spend much of their time in it."""

from ordinalis.arrays import Floats
from ordinalis.kernels.elementary import accumulate_log, log
from ordinalis.kernels.graph import Addresses, Data, Instructions, Node, is_constant
from ordinalis.kernels.instructions import Kernel
from ordinalis.kernels.lanes import Doubles, Vector, splat, sqrt


@Kernel
def _forward(
    size: int, sd: Vector, information: Doubles, pull: Vector, z: Vector, out: Vector
) -> None:
    total, product, prior = splat(0.0), splat(1.0), sd[0]
    for i in range(size):
        kept = 1.0 / sqrt(1.0 + information[i] * prior * prior)
        spread = prior * kept
        out[i], out[size + 1 + i] = spread * (spread * pull[i] + z[i]), kept
        total, product = accumulate_log(total, product, 1.0, kept)
    out[size] = total + log(product)


@Kernel
def _backward(
    size: int,
    sd: Vector,
    information: Doubles,
    pull: Vector,
    z: Vector,
    out: Vector,
    d_out: Vector,
    d_sd: Vector,
    d_z: Vector,
    d_pull: Vector,
    pull_varies: int,
) -> None:
    d_log, d_common = d_out[size], splat(0.0)
    for i in range(size):
        kept = out[size + 1 + i]
        spread = sd[0] * kept
        d_z[i] += d_out[i] * spread
        if pull_varies:
            d_pull[i] += d_out[i] * spread * spread
        through_spread = d_out[i] * (2.0 * spread * pull[i] + z[i]) * kept * kept
        d_common += kept * (through_spread - d_log * information[i] * spread)
    d_sd[0] += d_common


class Shrunk(Node):
    """s * (s * pull + z), where s = (information + 1 / sd**2) ** -0.5; then sum(log(s / sd)).

    `sd` has one element.
    """

    def __init__(self, sd: Node, information: Floats, pull: Node, z: Node) -> None:
        super().__init__(z.size + 1, [sd, pull, z])
        self.spare, self.work = z.size, 6 * z.size
        self._information = Data(information, float)

    def _arguments(self, at: Addresses) -> list[int]:
        sd, pull, z = self.inputs
        known = [z.size, at.value(sd), self._information.address]
        return [*known, at.value(pull), at.value(z), at.value(self)]

    def forward(self, at: Addresses) -> Instructions:
        yield _forward(*self._arguments(at))

    def backward(self, at: Addresses) -> Instructions:
        sd, pull, z = self.inputs
        adjoints = map(at.adjoint, (self, sd, z, pull))
        yield _backward(*self._arguments(at), *adjoints, int(not is_constant(pull)))
