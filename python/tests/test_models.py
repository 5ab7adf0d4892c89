import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import npusim

CONV_MACS = 24 * 8 * 9 * 14 * 14
LLAMA = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "vocab_size": 100,
}


def convolution():
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 8, 16, 16])
    result = helper.make_tensor_value_info("result", onnx.TensorProto.FLOAT, None)
    weights = numpy_helper.from_array(np.ones((24, 8, 3, 3), np.float32), "weights")
    node = helper.make_node("Conv", ["image", "weights"], ["result"])
    return helper.make_model(helper.make_graph([node], "one", [image], [result], [weights]))


def test_a_proto_its_bytes_and_its_file_are_one_model(tmp_path):
    proto, path = convolution(), tmp_path / "one.onnx"
    onnx.save(proto, path)
    for source in (proto, path.read_bytes(), bytearray(path.read_bytes()), path, str(path)):
        assert npusim.Model(source).macs == CONV_MACS
    assert npusim.Model(proto, dims={"batch": 3}).macs == 3 * CONV_MACS
    assert npusim.Model(proto, input_shape={"image": np.array([2, 8, 16, 16])}).macs == 2 * CONV_MACS


def test_a_model_outlives_its_file(tmp_path):
    path = tmp_path / "one.onnx"
    onnx.save(convolution(), path)
    model = npusim.Model(path)
    path.write_bytes(b"")
    assert npusim.sweep(model, "kdp720", {"dim.batch": [1, 2]}).feasible.all()


def test_a_configuration_is_a_language_model():
    class Configuration:
        def to_dict(self):
            return LLAMA

    layer = 4 * 64 * 64 + 3 * 64 * 128 + 2 * 64
    for source in (LLAMA, Configuration()):
        assert npusim.Model(source).parameters == 2 * layer + 2 * 100 * 64 + 64
    result = npusim.run(npusim.Model(LLAMA, prompt_tokens=32, kv_dtype="int8"), "amd-stx-tuned")
    assert result.llm["kv_cache_bytes"] == 2 * 2 * 64 * 32


def test_a_graph_can_be_written_as_a_dict(tiny):
    model = npusim.Model(tiny)
    assert model.macs == npusim.Model(model.to_toml().encode()).macs == 24 * 8 * 9 * 16 * 16


def test_a_torch_module_is_exported_and_left_as_it_was():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Conv2d(8, 24, 3), torch.nn.BatchNorm2d(24), torch.nn.ReLU())
    module[2].eval()
    assert npusim.Model(module, torch.zeros(1, 8, 16, 16)).macs == CONV_MACS
    assert [part.training for part in module] == [True, True, False]
    with pytest.raises(npusim.RequestError, match="example"):
        npusim.Model(module)
    with pytest.raises(npusim.ReadError, match="cannot export Sequential"):
        npusim.Model(module, torch.zeros(1, 3, 16, 16))
