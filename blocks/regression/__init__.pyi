from .polynomial import CorrentropyRegression as CorrentropyRegression
from .polynomial import LeastSquaresRegression as LeastSquaresRegression
from .rbf_network import RBFNetwork as RBFNetwork
from .temporal_pca import CorrentropyTemporalPCA as CorrentropyTemporalPCA
from .temporal_pca import TemporalPCA as TemporalPCA
from .tone_score import ToneScore as ToneScore
from .wiener import CorrentropyWienerFilter as CorrentropyWienerFilter
from .wiener import WienerFilter as WienerFilter
