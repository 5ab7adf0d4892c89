//! The network graphs bundled with npusim, in its TOML graph format or, for a language model, as a configuration.

/// A bundled graph.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    pub description: &'static str,
    pub text: &'static str,
}

macro_rules! models {
    ($($name:literal $extension:literal: $description:literal,)+) => {
        &[$(Model { name: $name, description: $description, text: include_str!(concat!($name, $extension)) }),+]
    };
}

pub const MODELS: &[Model] = models! {
    "mobilenet-v2" ".toml": "MobileNetV2 image classifier, 224x224",
    "mnasnet" ".toml": "MnasNet image classifier, 224x224",
    "resnet50" ".toml": "ResNet-50 image classifier, 224x224",
    "inception-v3" ".toml": "Inception v3 image classifier, at 224x224",
    "iresnet18" ".toml": "IResNet-18 face embedding, 112x112",
    "yolov3-tiny" ".toml": "YOLOv3-tiny detector, 416x416",
    "yolov3" ".toml": "YOLOv3 detector, 416x416",
    "yolov8n" ".toml": "YOLOv8n detector with its decode tail, 10 classes, 640x640",
    "rvm-mobilenet-v3" ".toml": "Robust Video Matting with recurrent state, 180x320",
    "transformer-encoder" ".toml": "Six-layer transformer encoder; --dim sequence_length=N (default 128)",
    "resnet8" ".toml": "MLPerf Tiny image classifier, int8, 32x32",
    "mobilenet-vww" ".toml": "MLPerf Tiny visual wake words (MobileNetV1 0.25), int8, 96x96",
    "autoencoder" ".toml": "MLPerf Tiny anomaly detector (dense layers only), int8",
    "cnn-gmp" ".toml": "Activity recognition from 24 accelerometer samples, fp32",
    "smollm2-135m" ".json": "SmolLM2 135M language model, on a prompt of 512 tokens",
    "llama-3.2-1b" ".json": "Llama 3.2 1B language model, on a prompt of 512 tokens",
};
