//! A plain progress bar for burn's trainer, in place of its full-screen display.

use burn::train::logger::{EvaluationProgressLogger, TrainingProgressLogger};
use burn::train::metric::MetricDefinition;
use burn::train::renderer::{
    EvaluationName, MetricState, MetricsRenderer, MetricsRendererEvaluation,
    MetricsRendererTraining,
};
use indicatif::ProgressBar;

#[derive(Default)]
pub struct Bar(Option<ProgressBar>);

impl TrainingProgressLogger for Bar {
    fn start_split(&mut self, _: &str, items: usize) {
        self.0 = Some(ProgressBar::new(items as u64));
    }
    fn update_split(&mut self, items: usize) {
        self.0.iter().for_each(|bar| bar.set_position(items as u64));
    }
    fn end_split(&mut self) {
        self.0.take().iter().for_each(ProgressBar::finish_and_clear);
    }
    fn update_epoch(&mut self, epoch: usize) {
        println!("epoch {epoch} is done");
    }
    fn start(&mut self, _: usize, _: usize, _: Option<usize>, _: Option<&str>) {}
    fn end(&mut self) {}
    fn log_event_training(&mut self, _: String) {}
}

impl MetricsRenderer for Bar {
    fn manual_close(&mut self) {}
    fn register_metric(&mut self, _: MetricDefinition) {}
}

impl MetricsRendererTraining for Bar {
    fn update_train(&mut self, _: MetricState) {}
    fn update_valid(&mut self, _: MetricState) {}
}

impl MetricsRendererEvaluation for Bar {
    fn update_test(&mut self, _: EvaluationName, _: MetricState) {}
}

impl EvaluationProgressLogger for Bar {
    fn start_global_progress(&mut self, _: usize) {}
    fn start_test(&mut self, _: &str, _: usize) {}
    fn update_test_progress(&mut self, _: usize) {}
    fn end_test(&mut self) {}
    fn end_global_progress(&mut self) {}
    fn log_event_evaluation(&mut self, _: String) {}
}
