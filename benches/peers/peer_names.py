"""The names of the peers, and the packages that provide them."""

SKLEARN = "scikit-learn"
INTELEX = "intelex"
YDF = "YDF"
LINFA = "linfa"
LIGHTGBM = "LightGBM"
XGBOOST = "XGBoost"
CATBOOST = "CatBoost"

PEERS = [SKLEARN, INTELEX, YDF, LINFA, LIGHTGBM, XGBOOST, CATBOOST]
# linfa is compiled into the foldwise binary.
IMPORT_NAMES = {
    SKLEARN: "sklearn",
    INTELEX: "sklearnex",
    YDF: "ydf",
    LIGHTGBM: "lightgbm",
    XGBOOST: "xgboost",
    CATBOOST: "catboost",
}
