mod leaks;
mod pipeline;
mod reference;
mod samplers;
mod support;
mod text;
mod transforms;
