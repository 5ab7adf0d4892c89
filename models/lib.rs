//! The network graphs bundled with npusim, in its TOML graph format.

/// A bundled graph.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    pub description: &'static str,
    pub toml: &'static str,
}

macro_rules! models {
    ($($name:literal: $description:literal,)+) => {
        &[$(Model { name: $name, description: $description, toml: include_str!(concat!($name, ".toml")) }),+]
    };
}

pub const MODELS: &[Model] = models! {
    "mobilenet-v2": "MobileNetV2 image classifier, 224x224",
    "mnasnet": "MnasNet image classifier, 224x224",
    "resnet50": "ResNet-50 image classifier, 224x224",
    "inception-v3": "Inception v3 image classifier, at 224x224",
    "iresnet18": "IResNet-18 face embedding, 112x112",
    "yolov3-tiny": "YOLOv3-tiny detector, 416x416",
    "yolov3": "YOLOv3 detector, 416x416",
    "yolov8n": "YOLOv8n detector with its decode tail, 10 classes, 640x640",
    "rvm-mobilenet-v3": "Robust Video Matting with recurrent state, 180x320",
    "transformer-encoder": "Six-layer transformer encoder; --dim sequence_length=N (default 128)",
    "resnet8": "MLPerf Tiny image classifier, int8, 32x32",
    "mobilenet-vww": "MLPerf Tiny visual wake words (MobileNetV1 0.25), int8, 96x96",
    "autoencoder": "MLPerf Tiny anomaly detector (dense layers only), int8",
    "cnn-gmp": "Activity recognition from 24 accelerometer samples, fp32",
};
