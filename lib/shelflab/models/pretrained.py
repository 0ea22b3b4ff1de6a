"""The pretrained models that run in this process, on Hugging Face."""

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
FLAN = "google/flan-t5-base"
FLAN_LARGE = "google/flan-t5-large"
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"  # too small for any role, but quick to test with
BERTS = (MINILM, MULTILINGUAL, E5, CROSS_ENCODER)

# Pinned, so that a new upload cannot change a result.
REVISIONS = {
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    E5: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    CROSS_ENCODER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    FLAN: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    FLAN_LARGE: "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a",
    SMOLLM3: "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    SMOLLM2: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
}

# Gigabytes of disk, and of free memory, that the larger ones need.
NEEDS = {SMOLLM3: (6.2, 8.0), FLAN_LARGE: (3.2, 3.5), FLAN: (1.0, 1.2), SMOLLM2: (0.3, 1.0)}
# Billions of parameters. work.py weights each model's tokens by its size.
BILLIONS = {SMOLLM3: 3.08, FLAN_LARGE: 0.783, FLAN: 0.248, E5: 0.033, CROSS_ENCODER: 0.023}
