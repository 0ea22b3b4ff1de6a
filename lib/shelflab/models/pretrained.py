"""The pretrained models of the local cast, on Hugging Face."""

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
FLAN = "google/flan-t5-base"
NLI = "cross-encoder/nli-deberta-v3-xsmall"

# Pinned, so that a new upload cannot change a result.
REVISIONS = {
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    E5: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    CROSS_ENCODER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    FLAN: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    NLI: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}
