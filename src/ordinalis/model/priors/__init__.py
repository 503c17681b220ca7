"""Prior distributions, one to a file. Importing one here registers it, and makes it public."""

from ordinalis.model.priors.dirichlet import Dirichlet as Dirichlet
from ordinalis.model.priors.exponential import Exponential as Exponential
from ordinalis.model.priors.fixed import Fixed as Fixed
from ordinalis.model.priors.flat import Flat as Flat
from ordinalis.model.priors.gamma import Gamma as Gamma
from ordinalis.model.priors.gamma_precision import GammaPrecision as GammaPrecision
from ordinalis.model.priors.induced_dirichlet import InducedDirichlet as InducedDirichlet
from ordinalis.model.priors.laplace import Laplace as Laplace
from ordinalis.model.priors.lkj import LKJ as LKJ
from ordinalis.model.priors.normal import HalfNormal as HalfNormal, Normal as Normal
from ordinalis.model.priors.student_t import StudentT as StudentT
from ordinalis.model.priors.uniform import Uniform as Uniform
