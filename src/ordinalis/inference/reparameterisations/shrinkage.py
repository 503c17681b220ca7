"""The rescaling of one group effect, fused, since large models spend much of their time in it."""

from ordinalis.arrays import Floats
from ordinalis.engine.elementary import accumulate_log, log
from ordinalis.engine.graph import Addresses, Instructions, Node, is_constant
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Vector, splat, sqrt
from ordinalis.engine.operands import Data, require_shape


@Kernel
def _forward(
    size: int, sd: Vector, information: Doubles, score: Vector, z: Vector, out: Vector
) -> None:
    total, product, prior_sd = splat(0.0), splat(1.0), sd[0]
    for i in range(size):
        sd_ratio = 1.0 / sqrt(1.0 + information[i] * prior_sd * prior_sd)
        posterior_sd = prior_sd * sd_ratio
        out[i], out[size + 1 + i] = posterior_sd * (posterior_sd * score[i] + z[i]), sd_ratio
        total, product = accumulate_log(total, product, 1.0, sd_ratio)
    out[size] = total + log(product)


@Kernel
def _backward(
    size: int,
    sd: Vector,
    information: Doubles,
    score: Vector,
    z: Vector,
    out: Vector,
    d_out: Vector,
    d_sd: Vector,
    d_z: Vector,
    d_score: Vector,
    score_varies: int,
) -> None:
    d_log, d_common = d_out[size], splat(0.0)
    for i in range(size):
        sd_ratio = out[size + 1 + i]
        posterior_sd = sd[0] * sd_ratio
        d_z[i] += d_out[i] * posterior_sd
        if score_varies:
            d_score[i] += d_out[i] * posterior_sd * posterior_sd
        d_posterior_sd = d_out[i] * (2.0 * posterior_sd * score[i] + z[i]) * sd_ratio * sd_ratio
        d_common += sd_ratio * (d_posterior_sd - d_log * information[i] * posterior_sd)
    d_sd[0] += d_common


class Shrunk(Node):
    """s * (s * score + z), where s = (information + 1 / sd**2) ** -0.5; then sum(log(s / sd)).

    With a normal prior of this `sd` and a log likelihood of score * u - information * u**2 / 2, an
    effect u has mean s**2 * score and sd s. So a standard normal z becomes a draw of u.
    """

    def __init__(self, sd: Node, information: Floats, score: Node, z: Node) -> None:
        super().__init__(z.size + 1, [sd, score, z])
        require_shape("the sd", sd.size, 1)
        require_shape("the score", score.size, z.size)
        require_shape("the information", information.shape, (z.size,))
        self.spare, self.work = z.size, 6 * z.size
        self._information = Data(information, float)

    def _arguments(self, at: Addresses) -> list[int]:
        sd, score, z = self.inputs
        known = [z.size, at.value(sd), self._information.address]
        return [*known, at.value(score), at.value(z), at.value(self)]

    def forward(self, at: Addresses) -> Instructions:
        yield _forward(*self._arguments(at))

    def backward(self, at: Addresses) -> Instructions:
        sd, score, z = self.inputs
        adjoints = map(at.adjoint, (self, sd, z, score))
        yield _backward(*self._arguments(at), *adjoints, int(not is_constant(score)))
