#include "backend/offload.hpp"

#include <algorithm>

#include "backend/cuda/launches.hpp"

namespace driftfit::backend {

using cuda::Workspace;

void chain_logliks(Device device, const ChainBatch& batch) {
  if (device == Device::kCpu) return kernels().selection.chain_logliks(batch);
  if (batch.loci == 0) return;
  const auto workspace = Workspace::borrow(device);
  const Index panels = batch.states / PanelMatrix::kPanelRows;
  std::vector<PanelMatrix> matrices;
  for (const auto& [values, columns, offset] : std::span(batch.transitions, batch.steps - 1)) {
    matrices.push_back(
        {workspace->resident(std::span(values, PanelMatrix::kPanelRows * offset[panels])),
         workspace->resident(std::span(columns, panels)),
         workspace->resident(std::span(offset, panels + 1))});
  }
  const auto host_rows = std::span(batch.emission_row, batch.loci * batch.steps);
  const Index outcomes = std::ranges::max(host_rows) + 1;
  const auto transitions = workspace->copy_of<PanelMatrix>(matrices);
  const auto emissions = workspace->copy_of(std::span(batch.emissions, outcomes * batch.states));
  const auto rows = workspace->copy_of(host_rows);
  const auto last_step = workspace->copy_of(std::span(batch.last_step, batch.loci));
  const auto before = workspace->allocate<double>(batch.states * batch.loci);
  const auto after = workspace->allocate<double>(batch.states * batch.loci);
  const auto logliks = workspace->allocate<double>(batch.loci);
  const ChainBatch on_device{.states = batch.states,
                             .steps = batch.steps,
                             .loci = batch.loci,
                             .transitions = transitions.get(),
                             .emissions = emissions.get(),
                             .emission_row = rows.get(),
                             .last_step = last_step.get(),
                             .weights = workspace->resident(std::span(batch.weights, batch.states)),
                             .logliks = logliks.get()};
  workspace->queue().launch(cuda::ChainKernel{on_device, before.get(), after.get()},
                            cuda::LaunchShape::covering(batch.loci));
  workspace->download(std::span(batch.logliks, batch.loci), logliks.get());
}

void spectral_products(Device device, const SpectralBatch& batch) {
  if (device == Device::kCpu) return kernels().selection.spectral_products(batch);
  const auto workspace = Workspace::borrow(device);
  const Index states = batch.states, modes = batch.modes, times = batch.times;
  const auto left = workspace->copy_of(std::span(batch.left, states * modes));
  const auto right = workspace->copy_of(std::span(batch.right, modes * states));
  const auto factors = workspace->copy_of(std::span(batch.factors, times * modes));
  const auto scaled = workspace->allocate<double>(times * states * modes);
  const auto out = workspace->allocate<double>(times * states * states);
  const Nest scale{
      {{times, {states * modes, 0, modes}}, {states, {modes, modes, 0}}, {modes, {1, 1, 1}}}, {}};
  const Nest multiply{
      {{times * states, {states, modes, 0}}, {modes, {0, 1, states}}, {states, {1, 0, 1}}}, {}};
  cuda::contract(*workspace, {scaled.get(), left.get(), factors.get(), &scale, false});
  cuda::contract(*workspace, {out.get(), scaled.get(), right.get(), &multiply, false});
  workspace->download(std::span(batch.out, times * states * states), out.get());
}

}  // namespace driftfit::backend
