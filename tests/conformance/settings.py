"""What some default configs need beyond shrinking, before the stock model runs or has any attention."""

_ROPE = {"rope_type": "default", "rope_theta": 10000.0}
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 32, "mamba_d_state": 8}
_GLM = {"rope_parameters": _ROPE | {"mrope_section": [2, 1, 1], "partial_rotary_factor": 0.5}}
_SWIN = {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}
_GLM_VISION = {"text_config": _GLM}
_QWEN = {"text_config": {"rope_parameters": _ROPE | {"mrope_section": [2, 3, 3]}}}
_HEAD = {"head_dim": 16}
_TYPES = ["linear_attention", "full_attention"] * 2

SETTINGS = {
    "bamba": _MAMBA | {"attn_layer_indices": [1]},
    "big_bird": {"block_size": 4},
    "dbrx": {"attn_config": {"rope_theta": 10000.0, "clip_qkv": 8.0}},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "esm": {"vocab_size": 200, "pad_token_id": 0, "mask_token_id": 4},
    "glm4v_moe_text": _GLM,
    "glm4v_text": _GLM,
    "glm_image_text": _GLM,
    "granitemoehybrid": _MAMBA | {"layer_types": _TYPES, "num_hidden_layers": 4},
    "hunyuan_v1_dense": _HEAD,
    "hunyuan_v1_moe": _HEAD,
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2, "num_hidden_layers": 4},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2, "num_hidden_layers": 4},
    "lilt": {"hidden_size": 96},
    "mamba2": {"num_heads": 8, "head_dim": 16, "n_groups": 1},
    "ministral": _HEAD,
    "mobilebert": {"true_hidden_size": 32, "intra_bottleneck_size": 32, "embedding_size": 32},
    "nemotron": {"num_key_value_heads": 2},
    "perceiver": {"d_latents": 32, "num_self_attends_per_block": 2},
    "reformer": {"axial_pos_embds": False},
    **dict.fromkeys(("swin", "swinv2", "donut-swin"), _SWIN),
    **dict.fromkeys(("glm46v", "glm4v", "glm4v_moe", "glmga"), _GLM_VISION),
    **dict.fromkeys(("qwen2_vl", "qwen2_5_vl"), _QWEN),
    "hunyuan_vl": {"text_config": _HEAD},
    "vipllava": {"vision_feature_layers": [-2, -1]},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"num_hidden_layers": 8, "attention_hidden_size": 128, "mamba_dt_rank": 4},
    "zamba2": {"attention_hidden_size": 128, "attention_head_dim": 32, "mamba_headdim": 16},
    "laguna": {"num_attention_heads_per_layer": [4, 2]},
}
