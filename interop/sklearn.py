"""The learning blocks as scikit-learn estimators.

An estimator has its block's parameters, and `random_state` for its seed. After `fit`, what the
block reports is in attributes that end in an underscore, such as `kernel_size_`. A plugin's learner
becomes an estimator in the same way as these: `class Mine(Regressor, block=MyBlock)`.

>>> x = np.arange(20.0)[:, None]
>>> y = np.where(x[:, 0] == 19, 500, 2 * x[:, 0] + 1)
>>> CorrentropyRegressor().fit(x, y).predict([[19]]).round(6)
array([39.])
"""

import inspect
import math
import os
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from corrflow import blocks
from corrflow.runtime import Block, CorrflowError, Learner

_PRECISIONS = [np.float64, np.float32]


class Estimator(base.BaseEstimator):  # type: ignore[misc]
    """Fits a block that learns from its input `train`, and applies the model to its input `x`."""

    block: ClassVar[type[Block]]
    random_state: Any
    model_: bytes
    """The contents of the model file that `save` writes."""

    def __init_subclass__(cls, block: type[Block] | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if block is not None:
            cls.block = block
            cls.__init__ = _constructor(block)  # type: ignore[method-assign]
            cls.__doc__ = f"{cls.__doc__ or block.spec.summary}\n\n{_parameters_section(block)}"

    def _block(self, **files: Path) -> Block:
        return self.block(**{name: getattr(self, name) for name in _defaults(self.block)}, **files)

    def _learn(self, x: NDArray[Any], **targets: NDArray[Any]) -> Self:
        """Train the block, and keep its model and its report."""
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.npz")
            stream = self._block(save_to=path).stream(seed=seed)
            try:
                stream.finish(x[:0], train=x, **targets)
            except CorrflowError as error:
                shape = f"n_samples={len(x)} and n_features={x.shape[1]}"
                raise ValueError(f"{error} X has {shape}.") from error
            self.model_ = path.read_bytes()
        self._n_features_out = math.prod(stream.signals[stream.outputs[0]].shape)
        for name, value in stream.report.items():
            setattr(self, f"{name}_", np.array(value) if isinstance(value, list) else value)
        return self

    def _apply(self, samples: Any) -> Any:
        """The first output of the fitted block."""
        check_is_fitted(self)
        return self._block_on(validate_data(self, samples, reset=False, dtype=_PRECISIONS))

    def _block_on(self, x: NDArray[Any]) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.npz"))
            return self._block(load_from=path)(x, outputs=[*self.block.spec.outputs][:1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a .npz file, which the block takes as its `load_from`."""
        check_is_fitted(self)
        Path(path).write_bytes(self.model_)


def _defaults(block: type[Block]) -> dict[str, Any]:
    """A block's parameters without the model files, which the estimator handles."""
    spec = block.spec
    return {n: spec.defaults.get(n) for n in spec.parameters if n not in Learner.spec.parameters}


def _constructor(block: type[Block]) -> Any:
    """An `__init__` that only stores its arguments, and whose signature lists them."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    defaults = _defaults(block) | {"random_state": 0}
    signature = inspect.Signature(
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [inspect.Parameter(name, keyword, default=value) for name, value in defaults.items()]
    )

    def __init__(self: Any, **parameters: Any) -> None:
        signature.bind(self, **parameters)  # refuses unknown names
        vars(self).update(defaults | parameters)

    vars(__init__)["__signature__"] = signature
    return __init__


def _parameters_section(block: type[Block]) -> str:
    defaults = _defaults(block)
    entries = [
        f"{name} : {each.expectation}, default={defaults[name]!r}\n    {each.meaning}."
        for name, each in block.spec.parameters.items()
        if name in defaults
    ]
    entries.append("random_state : int, RandomState or None, default=0\n    The block's seed.")
    about = f"It runs `{block.__name__}`, whose documentation gives the method."
    return "\n".join([about, "", "Parameters", "----------", *entries])


class Regressor(base.RegressorMixin, Estimator):  # type: ignore[misc]
    """For a block that learns from its input `desired`."""

    def fit(self, X: Any, y: Any) -> Self:
        x, desired = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        return self._learn(x, desired=desired)

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self._apply(X)).reshape(-1)


class _Supervised(Estimator):
    """For a block that learns from its input `labels`, which gets the number of each class."""

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._learn(x, labels=labels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Classifier(base.ClassifierMixin, _Supervised):  # type: ignore[misc]
    """For a block that gives a class for each sample."""

    def predict(self, X: Any) -> NDArray[Any]:
        decisions = self._apply(X)
        return np.asarray(self.classes_[decisions])


class _Transforms(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin):  # type: ignore[misc]
    def transform(self, X: Any) -> NDArray[Any]:
        return np.asarray(self._apply(X))


class Transformer(_Transforms, Estimator):
    """For a block that learns without a target, and gives a vector for each sample."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(validate_data(self, X, dtype=np.float64))


class SupervisedTransformer(_Transforms, _Supervised):
    """For a block that learns from classes, and gives a vector for each sample."""


class Clusterer(base.ClusterMixin, Estimator):  # type: ignore[misc]
    """For a block that learns without a target, and gives a label for each sample."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(validate_data(self, X, dtype=np.float64))
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self._apply(X))


class CorrentropyRegressor(Regressor, block=blocks.CorrentropyRegression):
    @property
    def coef_(self) -> NDArray[Any]:
        """The coefficients by feature, and then by rising power."""
        return np.asarray(self.coefficients_)


class MCCNetworkRegressor(Regressor, block=blocks.MCCNetwork): ...


class MEENetworkRegressor(Regressor, block=blocks.MEENetwork): ...


class ICA(Transformer, block=blocks.ICA):
    @property
    def components_(self) -> NDArray[Any]:
        """The unmixing matrix, sources by features."""
        return np.asarray(self.unmixing_)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Mix sources into the features again, perhaps after some have been set to 0."""
        check_is_fitted(self)
        origin = self._block_on(np.zeros((1, self.n_features_in_)))
        return np.asarray((np.asarray(X) - origin) @ self.mixing_.T)


class QMIFeatures(SupervisedTransformer, block=blocks.QMIFeatures): ...


class CSClustering(Clusterer, block=blocks.CSClustering): ...


class ParzenClassifier(Classifier, block=blocks.ParzenClassifier): ...


class SVMClassifier(Classifier, block=blocks.SVMClassifier): ...


class TemplateClassifier(Classifier, block=blocks.TemplateClassifier): ...
